package report

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/charmbracelet/log"
	"github.com/google/go-cmp/cmp"

	"github.com/runbook/runbook/engine/internal/journal"
)

var updateGolden = flag.Bool("update", false, "rewrite the files in testdata")

// TestMain fixes the seed of the property tests; -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

type format func(io.Writer, *journal.Result) error

func summaryIn(style Style) format {
	return func(w io.Writer, r *journal.Result) error {
		return Summary(w, r, style, Flags{Reach: " --context prod"})
	}
}

func textIn(style Style) format {
	return func(w io.Writer, r *journal.Result) error { return Text(w, r, style, Flags{Reach: " --context prod"}) }
}

func asMarkdown(w io.Writer, r *journal.Result) error {
	return Markdown(w, r, " --state-namespace ops")
}

func asHTML(w io.Writer, r *journal.Result) error { return HTML(w, r, " --state-namespace ops") }

func replayed(open func(io.Writer) Progress) format {
	return func(w io.Writer, r *journal.Result) error {
		progress := open(w)
		defer progress.Close()
		for _, record := range recordsOf(r) {
			progress.Record(record)
		}
		return nil
	}
}

func asLog(w io.Writer) Progress { return NewLogged(log.New(w)) }

func show(t *testing.T, f format, r *journal.Result) string {
	t.Helper()
	var b strings.Builder
	if err := f(&b, r); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *updateGolden {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s differs; if that is meant, run the tests with -update (-want +got):\n%s", path, diff)
	}
}

func TestGolden(t *testing.T) {
	terminal := summaryIn(Style{Width: 100})
	history := func(w io.Writer, _ *journal.Result) error { return History(w, someRuns(), Style{}) }
	why := func(w io.Writer, _ *journal.Result) error {
		return Why(w, deployment("web"), "web-5f7b-q8d2m", "", []string{"admission adds nodeSelector tier=infra"}, someGroups(), Style{Width: 100})
	}
	for _, test := range []struct {
		file   string
		format format
		result *journal.Result
	}{
		{"plan.txt", terminal, doubtfulPlan()},
		{"plan-refused.txt", terminal, refusedPlan()},
		{"plan-refused.ansi", summaryIn(Style{Color: true, Width: 100}), refusedPlan()},
		{"plan-refused.md", asMarkdown, refusedPlan()},
		{"plan-refused.html", asHTML, refusedPlan()},
		{"plan-rollback.txt", terminal, rollbackPlan()},
		{"plan-other-writes.txt", terminal, otherWritesPlan()},
		{"plan-huge.txt", textIn(Style{Width: 100}), hugePlan(1000)},
		{"plan-rolling.txt", terminal, rollingPlan(300)},
		{"run.txt", terminal, succeededRun()},
		{"run.md", asMarkdown, succeededRun()},
		{"run.html", asHTML, succeededRun()},
		{"run-repeated.txt", terminal, repeatedRun()},
		{"run-rolled-back.txt", terminal, rolledBackRun()},
		{"run-rolled-back.log.txt", replayed(asLog), rolledBackRun()},
		{"run-conflict.txt", terminal, conflictedRun()},
		{"run-conflict.md", asMarkdown, conflictedRun()},
		{"run-conflict.html", asHTML, conflictedRun()},
		{"run-reviewed.txt", textIn(Style{Width: 120}), reviewedRun()},
		{"run-reviewed.md", asMarkdown, reviewedRun()},
		{"run-reviewed.html", asHTML, reviewedRun()},
		{"run-reviewed.log.txt", replayed(asLog), reviewedRun()},
		{"plan-approved.txt", terminal, approvedPlan()},
		{"history.txt", history, nil},
		{"why.txt", why, nil},
	} {
		t.Run(test.file, func(t *testing.T) {
			golden(t, test.file, strings.Replace(show(t, test.format, test.result), pageStyle, "/* page.css */\n", 1))
		})
	}
}

func TestFiveThousandNodesStayReadable(t *testing.T) {
	r := hugePlan(5000)
	for name, test := range map[string]struct {
		format format
		lines  int
	}{"terminal": {summaryIn(Style{}), 150}, "text": {textIn(Style{}), 150}, "Markdown": {asMarkdown, 350}, "HTML": {asHTML, 400}} {
		got := show(t, test.format, r)
		if lines := strings.Count(got, "\n"); lines > test.lines || len(got) > 64<<10 {
			t.Errorf("%s has %d lines and %d bytes", name, lines, len(got))
		}
		for _, want := range []string{"the node is not Ready", "app-999", "1 pod without a node", "and 2488 more steps"} {
			if !strings.Contains(got, want) {
				t.Errorf("%s folds %q away", name, want)
			}
		}
	}
}

func TestVerboseFoldsNothing(t *testing.T) {
	r := hugePlan(100)
	for name, f := range map[string]format{"summary": summaryIn(Style{Verbose: true}), "report": textIn(Style{Verbose: true})} {
		got := show(t, f, r)
		var wanted []string
		for _, s := range r.Steps {
			wanted = append(wanted, " "+s.Key+" ")
		}
		for _, c := range r.Changes {
			wanted = append(wanted, c.Object.Name)
		}
		for _, e := range r.Evictions {
			wanted = append(wanted, e.Pod)
		}
		for _, m := range r.Moves {
			wanted = append(wanted, m.Workload.String())
		}
		for _, finding := range r.Findings {
			wanted = append(wanted, finding.Object.Name)
		}
		for _, want := range wanted {
			if !strings.Contains(got, want) {
				t.Fatalf("the %s lacks %q", name, want)
			}
		}
		if strings.Contains(got, "This is a summary") {
			t.Errorf("the %s says that it has left something out", name)
		}
	}
}

func TestALogForPeopleGivesAFailureOnce(t *testing.T) {
	r, cause := rolledBackRun(), "which is not an infra node"
	for cause, r := range map[string]*journal.Result{cause: r, "it answered 503": stoppedRun(), "goes back no further": stoppedRun()} {
		if n := strings.Count(show(t, replayed(asLog), r), cause); n != 1 {
			t.Errorf("the log says %q %d times", cause, n)
		}
	}
	structured := func(w io.Writer) Progress { return NewStructured(log.New(w)) }
	if n := strings.Count(show(t, replayed(structured), r), cause); n != 3 {
		t.Errorf("%d structured lines give the cause, want those of the step, the rollback and the end", n)
	}
}

func TestALogPassesOverTheRecordsThatStopAndDeleteAJob(t *testing.T) {
	var out strings.Builder
	progress := asLog(&out)
	defer progress.Close()
	record := func(step string, state journal.ActionState, types ...journal.Type) {
		for _, kind := range types {
			progress.Record(journal.Record{Type: kind, Action: &journal.Action{Step: step, Kind: "job", Attempt: 1, State: state}})
		}
	}
	record("1", journal.ActionBegun, journal.Acting, journal.Acted, journal.Acting, journal.Acted)
	record("1", journal.ActionSucceeded, journal.Acted, journal.Acting, journal.Acted)
	if got := out.String(); strings.Count(got, "action started") != 1 || strings.Count(got, "action succeeded") != 1 {
		t.Errorf("got\n%s", got)
	}
	record("2", journal.ActionSucceeded, journal.Acting, journal.Acted)
	if got := out.String(); strings.Contains(got, "step=2") {
		t.Errorf("an earlier process's Job reads as if it had run again:\n%s", got)
	}
}

func TestThePictureLosesNoPod(t *testing.T) {
	r := hugePlan(60)
	r.Moves = r.Moves[:0]
	for i, m := range hugePlan(500).Moves {
		m.ToSet, m.Possible, m.To, m.Pending = "", false, m.From[i%3:], i%3
		r.Moves = append(r.Moves, m)
	}
	before, after := 0, 0
	for _, row := range pictureOf(r).Rows {
		for _, pod := range row.Before {
			before += pod.Count * row.Times
		}
		for _, pod := range row.After {
			after += pod.Count * row.Times
		}
	}
	if want := 8 * len(r.Moves); before != want || after != want {
		t.Errorf("drew %d pods before and %d after, want %d", before, after, want)
	}
}
