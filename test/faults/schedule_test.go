package faults_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
)

// setting reads a number from the environment.
func setting(t *testing.T, name, fallback string) int {
	t.Helper()
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), fallback))
	if err != nil || n < 1 {
		t.Fatalf("%s is %q; give a number from 1", name, os.Getenv(name))
	}
	return n
}

// strideOf is the distance between the points at which a long sweep kills the program.
func strideOf(t *testing.T) int { return setting(t, "RUNBOOK_FAULT_STRIDE", "9") }

// leadOf gives the seeds the kinds in turn, and the scenarios. Each time that a kind comes
// round it has the next scenario, so every pair comes up.
func leadOf(seed int) (*kind, scenario) {
	lead := &kinds[seed%len(kinds)]
	for i := seed%len(kinds) + seed/len(kinds); ; i++ {
		if s := scenarios[i%len(scenarios)]; lead.fits == nil || lead.fits(s) {
			return lead, s
		}
	}
}

// A reference is what a scenario comes to without faults.
type reference struct {
	applied state
	writes  int
}

func referenceOf(t *testing.T, s scenario) reference {
	tr := newTrial(t, s)
	result := tr.run()
	result.Exits(succeeded)
	applied := tr.capture()
	for _, f := range s.changes {
		if !slices.Contains(applied.differences(tr.start), f) {
			t.Errorf("%s has not changed", f)
		}
	}
	tr.judge(result, applied)
	return reference{applied, tr.stored}
}

// schedule draws the leading fault, and up to two more that follow it. Those may
// be armed later than a successful run lasts, to meet a rollback.
func (tr *trial) schedule(seed int, lead *kind, writes int) {
	dice := rand.New(rand.NewPCG(uint64(seed), 0))
	tr.faults = []*fault{{kind: lead, at: dice.IntN(writes + 1)}}
	if lead.early {
		tr.faults[0].at = 0
	}
	for range dice.IntN(3) {
		// A restart, which is last, takes seconds, and only ever leads.
		next := &kinds[dice.IntN(len(kinds)-1)]
		if lead != &kinds[len(kinds)-1] || next.passing {
			tr.faults = append(tr.faults, &fault{kind: next, at: 1 + tr.faults[0].at + dice.IntN(writes+1)})
		}
	}
	for _, f := range tr.faults {
		f.draw(f, tr, dice)
	}
}

// A tally sums the schedules up.
type tally struct {
	mu              sync.Mutex
	outcomes, fired map[string]int
	taints          int
}

func TestSchedules_Full(t *testing.T) {
	t.Parallel()
	first, count := setting(t, "RUNBOOK_FAULT_SEED", "1"), setting(t, "RUNBOOK_FAULT_SCHEDULES", "14")
	sum := &tally{outcomes: map[string]int{}, fired: map[string]int{}}
	t.Cleanup(func() {
		t.Logf("outcomes: %v", sum.outcomes)
		t.Logf("faults that fired: %v", sum.fired)
		t.Logf("taints of the other writer that were checked: %d", sum.taints)
	})
	seeds := map[string][]int{}
	for seed := first; seed < first+count; seed++ {
		_, s := leadOf(seed)
		seeds[s.runbook] = append(seeds[s.runbook], seed)
	}
	for _, s := range scenarios {
		if seeds[s.runbook] == nil {
			continue
		}
		t.Run(s.runbook, func(t *testing.T) {
			t.Parallel()
			var want reference
			if !t.Run("undisturbed", func(t *testing.T) { want = referenceOf(t, s) }) || want.writes == 0 {
				return // failed, or skipped
			}
			for _, seed := range seeds[s.runbook] {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					t.Parallel()
					runSchedule(t, seed, want, sum)
				})
			}
		})
	}
}

func runSchedule(t *testing.T, seed int, want reference, sum *tally) {
	lead, s := leadOf(seed)
	tr := newTrial(t, s)
	tr.schedule(seed, lead, want.writes)
	mustSucceed := !s.usesHelm() && !slices.ContainsFunc(tr.faults, func(f *fault) bool { return !f.passing })
	var flags []string
	if !mustSucceed {
		// Any true outcome will do, so a wait that cannot end may as well be short.
		flags = []string{"--step-timeout", "20s"}
	}
	result := tr.run(flags...)
	defer func() {
		if t.Failed() {
			t.Logf("again with RUNBOOK_FAULT_SEED=%d RUNBOOK_FAULT_SCHEDULES=1\n%s", seed, result)
		}
	}()
	for _, f := range tr.faults {
		t.Logf("%s (%s) from write %d of %d; fired: %t", f.name, f.variation, f.at, want.writes, f.fired)
	}
	t.Logf("exit %d, %s: %s", result.Code, result.Outcome, result.Reason)
	if !tr.faults[0].fired {
		t.Errorf("the fault %q never fired", lead.name)
	}
	if mustSucceed && !tr.actionFailed && result.Code != succeeded {
		t.Error("faults that pass have made the run fail")
	}
	tr.judge(result, want.applied)
	taints := tr.rival.mustHaveLostNothing(t)

	sum.mu.Lock()
	defer sum.mu.Unlock()
	sum.taints += taints
	sum.outcomes[fmt.Sprintf("%d %s", result.Code, result.Outcome)]++
	for _, f := range tr.faults {
		if f.fired {
			sum.fired[f.name]++
		}
	}
}
