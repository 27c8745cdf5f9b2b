package release

import (
	"testing"

	"helm.sh/helm/v4/pkg/release/common"
	records "helm.sh/helm/v4/pkg/release/v1"
)

func TestStateOfAHistory(t *testing.T) {
	type revision = records.Info
	as := func(status common.Status) func(string) revision {
		return func(description string) revision { return revision{Status: status, Description: description} }
	}
	deployed, superseded := as(common.StatusDeployed), as(common.StatusSuperseded)
	failed, pending := as(common.StatusFailed), as(common.StatusPendingUpgrade)
	ours, ourUndo := upgradeDescription(mark), undoDescription(1, mark)
	const plain, nextStep = "Upgrade complete", mark + "0"

	for name, test := range map[string]struct {
		afterInstall []revision
		want         State
	}{
		"nothing":                 {nil, State{1, NotStarted, 0}},
		"pending":                 {[]revision{pending(ours)}, State{2, Partial, 2}},
		"a second attempt":        {[]revision{failed(ours), deployed(ours)}, State{3, Applied, 3}},
		"an unfinished undo":      {[]revision{deployed(ours), failed(ourUndo)}, State{3, Partial, 3}},
		"undone, then upgraded":   {[]revision{superseded(ours), superseded(ourUndo), deployed(plain)}, State{3, Undone, 3}},
		"overtaken before ours":   {[]revision{deployed(plain)}, State{2, Overtaken, 0}},
		"another's failure":       {[]revision{deployed(ours), failed(plain)}, State{3, Overtaken, 2}},
		"a rollback by hand":      {[]revision{superseded(ours), deployed("Rollback to 1")}, State{3, Overtaken, 2}},
		"a mark that starts so":   {[]revision{deployed(upgradeDescription(nextStep))}, State{2, Overtaken, 0}},
		"a later step undone":     {[]revision{superseded(ours), superseded(upgradeDescription(nextStep)), deployed(undoDescription(2, nextStep))}, State{2, Applied, 2}},
		"a later step not undone": {[]revision{superseded(ours), deployed(upgradeDescription(nextStep)), failed(undoDescription(2, nextStep))}, State{4, Overtaken, 2}},
	} {
		var h history
		for i, info := range append([]revision{superseded("Install complete")}, test.afterInstall...) {
			h = append(h, &records.Release{Version: i + 1, Info: &info})
		}
		equal(t, name, h.state(1, mark), test.want)
	}
}
