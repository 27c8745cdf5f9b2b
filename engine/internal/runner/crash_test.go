package runner

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/txn/txntest"
)

// A crash kills a process at one of its requests.
type crash struct {
	at int
	// stored is set if the request arrives, and only its answer does not.
	stored bool
}

// arm has the next process crash. What it returns reports whether that came about.
func (s *scene) arm(c crash) (happened func() bool) {
	requests := 0
	s.intercept = func(p *txntest.Process, r txntest.Request) error {
		requests++
		if requests != c.at {
			return r.Send()
		}
		if c.stored {
			_ = r.Send()
		}
		return p.Kill()
	}
	return func() bool { return requests >= c.at }
}

// sweep plays a test with a crash before and after each request, until there are no more.
func sweep(t *testing.T, test func(s *scene, c crash) (happened bool)) {
	t.Helper()
	sweepOf(t, everyKind, test)
}

func sweepOf(t *testing.T, steps string, test func(s *scene, c crash) (happened bool)) {
	t.Helper()
	more, at := true, 0
	for more && !t.Failed() {
		at++
		for _, c := range []crash{{at: at}, {at: at, stored: true}} {
			t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
				play(t, steps, func(s *scene) { more = test(s, c) })
			})
		}
	}
	if at < 10 {
		t.Errorf("only %d requests were swept", at)
	}
}

// account is what a result says was done, in any order.
func account(result *journal.Result) []string {
	lines := effect.Describe(result.Changes)
	for _, e := range result.Evictions {
		lines = append(lines, "evicted "+e.Pod)
	}
	slices.Sort(lines)
	return lines
}

func (s *scene) wantState(want map[string]any) {
	s.Helper()
	if differences := change.Diff(want, s.cluster.State()); differences != nil {
		s.Errorf("the cluster differs: %+v", differences)
	}
}

// wantRestored allows for the pod, whose eviction nothing undoes.
func (s *scene) wantRestored(before map[string]any) {
	s.Helper()
	if s.cluster.State()["pod/p"] == nil {
		delete(before, "pod/p")
	}
	s.wantState(before)
}

func TestARunThatIsKilledAtAnyRequestCanBeGivenAgain(t *testing.T) {
	var state map[string]any
	var done []string
	play(t, everyKind, func(s *scene) {
		result := s.run(Options{})
		s.want(result, journal.Succeeded, "")
		state, done = s.cluster.State(), account(result)
	})
	sweep(t, func(s *scene, c crash) bool {
		happened := s.arm(c)
		s.run(Options{})
		result := s.run(Options{})
		s.want(result, journal.Succeeded, "")
		s.wantState(state)
		if got := account(result); !slices.Equal(got, done) {
			s.Errorf("the record has\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(done, "\n"))
		}
		return happened()
	})
}

func TestARunThatIsKilledAtAnyRequestCanBeRolledBack(t *testing.T) {
	sweep(t, func(s *scene, c crash) bool {
		before, happened := s.cluster.State(), s.arm(c)
		s.run(Options{})
		if c == (crash{at: 1}) {
			s.want(s.give(rollback, Options{}), journal.Refused, "no such run")
		} else {
			s.want(s.give(rollback, Options{}), journal.Succeeded, "")
		}
		s.wantRestored(before)
		return happened()
	})
}

func TestARollbackThatIsKilledAtAnyRequestCanBeFinished(t *testing.T) {
	sweep(t, func(s *scene, c crash) bool {
		before := s.cluster.State()
		s.want(s.run(Options{}), journal.Succeeded, "")
		happened := s.arm(c)
		s.give(rollback, Options{})
		s.want(s.give(rollback, Options{}), journal.Succeeded, "")
		s.wantRestored(before)
		return happened()
	})
}

func TestAKilledRunNeverSaysThatItSucceeded(t *testing.T) {
	sweep(t, func(s *scene, c crash) bool {
		happened := s.arm(c)
		if result := s.run(Options{}); happened() && result.Outcome == journal.Succeeded {
			s.Error("it succeeded, though it cannot know that its end is on the record")
		}
		return happened()
	})
}
