package verdicts

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/runbook/runbook/test/drive"
)

// A row is a way in which a verdict can be false.
type row string

const (
	falseVerdict row = `Exit 0, or "rolled back", with a workload worse off, a change missing or somebody's edit lost`
	falsePromise row = `"Would succeed", and the run fails with nothing having interfered`
	falseRefusal row = `Refused, and the forced run does none of the harm that was named`
)

// A class is how a seed's run ended.
type class int

const (
	otherEnd class = iota
	success
	refusal
	rollback
)

func (c class) String() string { return [...]string{"other", "success", "refusal", "rollback"}[c] }

// An outcome is what became of one seed.
type outcome struct {
	seed       int
	class      class
	faults     map[row][]string
	unverified bool
	// cutShort is set if a forced run failed without the named harm, so that more time may yet bring it.
	cutShort bool
	// remark is about a run or a rollback that gave up, and said so.
	remark string
	// story tells what was drawn and what happened.
	story string
}

func (o *outcome) add(r row, faults ...string) {
	if len(faults) == 0 {
		return
	}
	if o.faults == nil {
		o.faults = map[row][]string{}
	}
	o.faults[r] = append(o.faults[r], faults...)
}

// unverified reports whether the plan has an unverified step that is no action or metric, and
// that no allowed finding accounts for.
func unverified(plan *drive.Result) bool {
	accepted := slices.IndexFunc(plan.Steps, func(step drive.Step) bool {
		return slices.ContainsFunc(plan.Findings, func(f drive.Finding) bool { return f.Allowed && f.Step == step.Key })
	})
	first := slices.IndexFunc(plan.Steps, func(step drive.Step) bool { return step.Status == "unverified" && !isAside(step) })
	return first >= 0 && (accepted < 0 || first < accepted)
}

// A tally holds the outcomes of all seeds.
type tally []outcome

// sample is how many seeds it takes for a share to mean something. With fewer, shares are shown and not judged.
const sample = 100

func (t tally) count(picks func(outcome) bool) (n int) {
	for _, o := range t {
		if picks(o) {
			n++
		}
	}
	return n
}

// A line is one figure with its target.
type line struct {
	name, figure, target string
	missed               bool
}

func (t tally) lines() (lines []line) {
	for _, r := range []row{falseVerdict, falsePromise, falseRefusal} {
		n := t.count(func(o outcome) bool { return o.faults[r] != nil })
		lines = append(lines, line{string(r), fmt.Sprint(n), "0", n > 0})
	}
	judged := len(t) >= sample
	share := func(n int) string { return fmt.Sprintf("%d (%.1f%%)", n, 100*float64(n)/float64(len(t))) }
	n := t.count(func(o outcome) bool { return o.unverified })
	lines = append(lines, line{"Plans with an unverified step, not counting actions, approvals and allowed findings", share(n), "at most 10%", judged && 10*n > len(t)})
	for _, c := range []class{success, refusal, rollback} {
		n := t.count(func(o outcome) bool { return o.class == c })
		lines = append(lines, line{"Seeds that end in a " + c.String(), share(n), "at least a sixth", judged && 6*n < len(t)})
	}
	return append(lines, line{name: "Seeds that end otherwise", figure: share(t.count(func(o outcome) bool { return o.class == otherEnd }))})
}

func (t tally) missed() bool {
	return slices.ContainsFunc(t.lines(), func(l line) bool { return l.missed })
}

// report gives the table, and then each bad seed with the command that replays it.
func (t tally) report(replay func(seed int) string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Outcome\tOf %d seeds\tTarget\n", len(t))
	for _, l := range t.lines() {
		if l.missed {
			l.target += ": MISSED"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", l.name, l.figure, l.target)
	}
	table.Flush()
	if len(t) < sample {
		fmt.Fprintf(&text, "Shares are judged only from %d seeds on.\n", sample)
	}
	var unverified []int
	for _, o := range t {
		for _, r := range slices.Sorted(maps.Keys(o.faults)) {
			fmt.Fprintf(&text, "\nSeed %d: %s\n  %s\n  Replay: %s\n", o.seed, r, strings.Join(o.faults[r], "\n  "), replay(o.seed))
		}
		if o.unverified {
			unverified = append(unverified, o.seed)
		}
	}
	if unverified != nil {
		fmt.Fprintf(&text, "\nSeeds with an unverified step: %v\n", unverified)
	}
	for _, o := range t {
		if o.remark != "" {
			fmt.Fprintf(&text, "In seed %d %s.\n", o.seed, o.remark)
		}
	}
	return text.String()
}
