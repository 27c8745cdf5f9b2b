package backend

import (
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
)

func TestJudge(t *testing.T) {
	for name, c := range map[string]struct{ calls, attempts, excused, fault string }{
		"done and taken back":       {calls: "do-a back-a do-a", attempts: "do-a:succeeded back-a:succeeded do-a:failed"},
		"an unknown one may not be": {calls: "back-a", attempts: "do-a:begun back-a:succeeded"},
		"a repeat with an excuse":   {calls: "do-a do-a", attempts: "do-a:begun do-a:succeeded", excused: "do-a"},
		"a repeat without":          {calls: "do-a do-b do-a", attempts: "do-a:begun do-b:succeeded do-a:succeeded", fault: "do-a ran again"},
		"a success that never ran":  {attempts: "do-a:succeeded", fault: "do-a ran 0 times"},
		"a call off the record":     {calls: "do-a", attempts: "do-a:not-begun", fault: "do-a ran 1 times"},
		"an undo of nothing":        {calls: "back-a", attempts: "do-a:not-begun back-a:succeeded", fault: "nothing to take back"},
	} {
		t.Run(name, func(t *testing.T) {
			b := &Backend{calls: strings.Fields(c.calls), excused: map[string]int{c.excused: 1}}
			var actions []drive.Action
			for attempt := range strings.FieldsSeq(c.attempts) {
				call, state, _ := strings.Cut(attempt, ":")
				actions = append(actions, drive.Action{What: "the command `" + call + "` in a pod", State: state})
			}
			got := strings.Join(b.Judge(actions), "\n")
			if !strings.Contains(got, c.fault) || c.fault == "" && got != "" {
				t.Errorf("got %q, want %q", got, c.fault)
			}
		})
	}
}

func TestUnsheltered(t *testing.T) {
	got := Unsheltered(strings.Fields("do-m do-a back-m do-b back-a"), "m", "a")
	if len(got) != 1 || !strings.HasPrefix(got[0], "back-a ran without") {
		t.Errorf("got %q", got)
	}
}
