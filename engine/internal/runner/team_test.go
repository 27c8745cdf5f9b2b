package runner

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/lock"
	"github.com/runbook/runbook/engine/internal/status"
	"github.com/runbook/runbook/engine/internal/txn/txntest"
)

// asked labels a, and then asks a person.
const asked = `
  - {name: Label a, label: {resource: configmaps, name: a, set: {moved: "yes"}}}
  - {name: Ask, id: ask, timeout: 1h, approval: {message: Go on}}
  - {name: Sign, annotate: {resource: configmaps, name: a, set: {why: "${{ steps.ask.user }}: ${{ steps.ask.reason }}"}}}`

// start has a run go on beside the test, and returns once it has settled down.
func (s *scene) start(opts Options) (wait func() *journal.Result) {
	done := make(chan *journal.Result, 1)
	opts.RunID = cmp.Or(opts.RunID, "test")
	inv := s.inv
	go func() {
		result, _ := run(s.Context(), s.dial, inv, opts) // its input is sound
		done <- result
	}()
	time.Sleep(5 * time.Second)
	synctest.Wait()
	return func() *journal.Result { return <-done }
}

func (s *scene) look(id string) (*Desk, status.Run) {
	s.Helper()
	desk, err := openDesk(s.Context(), s.dial, id, Options{Reason: "because"})
	s.must(err)
	runs, err := desk.Status(s.Context())
	s.must(err)
	return desk, runs[0]
}

func (s *scene) wantStatus(id string, state status.State, awaited lock.Awaited) status.Run {
	s.Helper()
	_, got := s.look(id)
	if got.State != state || got.WaitingFor != awaited {
		s.Fatalf("got %+v, want %s for %q", got, state, awaited)
	}
	return got
}

func (s *scene) stop(id string, kind journal.InterventionKind) status.Run {
	s.Helper()
	desk, now := s.look(id)
	began := time.Now()
	now, err := desk.Stop(s.Context(), now, kind, func(status.Run) error { return nil })
	s.must(err)
	if took := time.Since(began); took > 3*time.Second {
		s.Errorf("stopping took %s", took)
	}
	return now
}

func (s *scene) approve() (heard bool) {
	s.Helper()
	desk, now := s.look("test")
	heard, err := desk.Approve(s.Context(), now)
	s.must(err)
	return heard
}

func TestAStopRollsBackInTheMiddleOfAWait(t *testing.T) {
	play(t, gated, func(s *scene) {
		wait := s.start(Options{NoRollback: true})
		if at := s.wantStatus("test", status.Running, ""); at.Step.Name != "Gate" || len(at.Waiting) != 1 || *at.SecondsLeft != 595 {
			s.Errorf("the status is %+v", at)
		}
		s.stop("test", journal.Stop)
		result := wait()
		s.want(result, journal.RolledBack, "the run was stopped by tester: because")
		s.reads(result, "Stopped and rolled back as asked", "!Failed and")
		s.wantMoved(false)
		if got := result.Interventions; len(got) != 1 || got[0].Kind != journal.Stop || got[0].Reason != "because" {
			s.Errorf("it has recorded %+v", got)
		}
	})
}

func TestAJobLeavesARunThatAPersonHasSuspended(t *testing.T) {
	play(t, gated, func(s *scene) {
		job := Options{OwnPod: "pod"}
		first := s.start(job)
		s.stop("test", journal.Suspend)
		s.want(first(), journal.Suspended, "suspended by tester: because")
		second := s.start(job)
		time.Sleep(time.Hour)
		s.wantStatus("test", status.Suspended, "")
		s.want(s.give(rollback, Options{Reason: "not today"}), journal.Succeeded, "")
		s.want(second(), journal.RolledBack, "")
	})
}

func TestARunThatIsStoppedBeforeItsWindowIsRefused(t *testing.T) {
	for _, kind := range []journal.InterventionKind{journal.Stop, journal.Suspend} {
		play(t, gated, func(s *scene) {
			wait := s.start(Options{Window: "02:00-04:00 UTC", WaitForWindow: true, OwnPod: "pod"})
			if at := s.wantStatus("test", status.Waiting, lock.Window); *at.SecondsLeft != 7195 {
				s.Errorf("%d seconds are left", *at.SecondsLeft)
			}
			if ended := s.stop("test", kind); ended.Outcome != journal.Refused || !strings.Contains(ended.Reason, "by tester: because") {
				s.Errorf("the status is %+v", ended)
			}
			s.want(wait(), journal.Refused, "stopped before it began")
			s.wantStory("")
		})
	}
}

func TestARunWhoseProcessHasDiedIsLost(t *testing.T) {
	play(t, gated, func(s *scene) {
		var process *txntest.Process
		s.intercept = func(p *txntest.Process, r txntest.Request) error {
			process = p
			return r.Send()
		}
		wait := s.start(Options{})
		_ = process.Kill()
		wait()
		time.Sleep(30 * time.Second)
		if at := s.wantStatus("test", status.Lost, ""); at.Step.Name != "Gate" {
			s.Errorf("the status is %+v", at)
		}
	})
}

func TestAnApprovalStep(t *testing.T) {
	t.Run("goes on at a yes, and gives who said it", func(t *testing.T) {
		play(t, asked, func(s *scene) {
			wait := s.start(Options{})
			s.wantStatus("test", status.Waiting, lock.Approval)
			if !s.approve() {
				s.Error("the run has not heard")
			}
			s.want(wait(), journal.Succeeded, "")
			s.wantStory("a moved=yes; a why=tester: because")
		})
	})
	t.Run("takes a yes that came while it had no process", func(t *testing.T) {
		play(t, asked, func(s *scene) {
			s.suspend(Options{})
			if s.approve() {
				s.Error("a suspended run has heard")
			}
			s.want(s.run(Options{}), journal.Succeeded, "")
		})
	})
	t.Run("takes no yes to an earlier question", func(t *testing.T) {
		play(t, "\n  - {name: Ask, forEach: '[1, 2]', timeout: 1h, approval: {message: Go on}}", func(s *scene) {
			s.suspend(Options{})
			s.approve()
			s.want(s.run(Options{}), journal.RolledBack, "step 1.2 (Ask) failed: timed out after 1h0m0s: waiting for an approval: Go on")
		})
	})
	t.Run("keeps to the window's reserve", func(t *testing.T) {
		play(t, asked, func(s *scene) {
			began := time.Now()
			s.want(s.run(Options{Window: "00:00-00:40 UTC"}), journal.RolledBack, "time for changes is over")
			if took := time.Since(began); took != 30*time.Minute {
				s.Errorf("it ended after %s", took)
			}
		})
	})
	t.Run("fails at a no on the terminal", func(t *testing.T) {
		play(t, asked, func(s *scene) {
			no := func(context.Context, journal.Question) (bool, error) { return false, nil }
			s.want(s.run(Options{Answer: no}), journal.RolledBack, "declined by tester")
		})
	})
	t.Run("waits for others once the terminal has gone", func(t *testing.T) {
		play(t, asked, func(s *scene) {
			wait := s.start(Options{Answer: func(context.Context, journal.Question) (bool, error) { return false, io.EOF }})
			s.approve()
			s.want(wait(), journal.Succeeded, "")
		})
	})
}

const (
	inShop = "\n  - {name: Create, apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: s, namespace: shop}}]}}"
	onNode = "\n  - {name: Cordon, cordon: {name: one}}"
)

func (s *scene) runOther(steps string, opts Options) *journal.Result {
	s.Helper()
	opts.RunID = cmp.Or(opts.RunID, "other")
	result, err := run(s.Context(), s.dial, invocation(s.T, steps), opts)
	s.must(err)
	return result
}

func TestARunBlocksItsOwnClaimAndNoOther(t *testing.T) {
	play(t, gated, func(s *scene) {
		wait := s.start(Options{})
		check := func(obstacle string) {
			s.Helper()
			s.want(s.runOther(inShop, Options{RunID: newRunID()}), journal.Succeeded, "")
			s.want(s.runOther(onNode, Options{}), journal.Refused, obstacle)
			s.want(s.runOther(gated, Options{}), journal.Refused, obstacle)
		}
		check("the lock is held by run test (tester on")
		s.stop("test", journal.Suspend)
		wait()
		check("run test (test) is suspended, and claims namespace default")
		s.cluster.BreakLocks()
		check("run test (test) is suspended, and claims namespace default")
	})
}

func TestAQueuedRunRehearsesAgain(t *testing.T) {
	play(t, gated, func(s *scene) {
		first := s.start(Options{})
		// This holds only once the first run has been rolled back.
		s.inv = invocation(s.T, `
  - {name: Check, assert: {resource: configmaps, name: a, each: object.metadata.labels.moved == nil}}
  - {name: Label a, label: {resource: configmaps, name: a, set: {second: "yes"}}}`)
		second := s.start(Options{RunID: "second", WaitForLock: time.Hour})
		s.wantStatus("second", status.Waiting, lock.Turn)
		s.want(s.runOther(gated, Options{WaitForLock: time.Minute}), journal.Refused, "--wait-for-lock 1m0s has run out")
		s.stop("test", journal.Stop)
		s.want(first(), journal.RolledBack, "")
		s.want(second(), journal.Succeeded, "")
	})
}

func TestARunThatNeedsMoreThanItClaimed(t *testing.T) {
	const more = gated + `
  - {name: Read, id: b, confirm: {resource: configmaps, name: b}}
  - name: Create
    when: steps.b.objects[0].metadata.labels.gate == "open"
    apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: more, namespace: shop}}]}`
	t.Run("takes it", func(t *testing.T) {
		play(t, more, func(s *scene) {
			wait := s.start(Options{})
			s.setLabel("b", "gate", "open")
			if result := wait(); result.Outcome != journal.Succeeded || result.Claim.String() != "namespaces default, shop" {
				s.Errorf("got %s (%s) with %s", result.Outcome, result.Reason, result.Claim)
			}
		})
	})
	t.Run("or rolls back", func(t *testing.T) {
		play(t, more, func(s *scene) {
			wait := s.start(Options{})
			s.inv = invocation(s.T, inShop+"\n  - {name: Pause, pause: {for: 1m}}")
			other := s.start(Options{RunID: "other"})
			s.setLabel("b", "gate", "open")
			s.want(wait(), journal.RolledBack, "it needs namespace shop, and the run has claimed namespace default: the lock is held by run other")
			s.want(other(), journal.Succeeded, "")
			s.wantStory("a moved=yes; s created; a -moved")
		})
	})
}

func TestAbandonFreesTheClaimOfARunThatDiedBeforeItsFirstRecord(t *testing.T) {
	play(t, gated, func(s *scene) {
		s.intercept = func(p *txntest.Process, _ txntest.Request) error { return p.Kill() }
		s.run(Options{})
		time.Sleep(time.Minute)
		isDormant := func() bool {
			seats, err := lock.Seats(s.Context(), s.cluster.Connect(), DefaultStateNamespace)
			s.must(err)
			return slices.ContainsFunc(seats, lock.Seat.Dormant)
		}
		before := isDormant()
		s.want(s.give(abandon, Options{}), journal.Refused, "no such run")
		if !before || isDormant() {
			s.Errorf("whether it had a claim was %v, and is %v", before, isDormant())
		}
	})
}

// pod starts a Job's process that the test can kill.
func (s *scene) pod(opts Options) (kill func()) {
	var process *txntest.Process
	s.intercept = func(p *txntest.Process, r txntest.Request) error {
		process = p
		return r.Send()
	}
	opts.OwnPod = "pod"
	wait := s.start(opts)
	return func() {
		_ = process.Kill()
		wait()
	}
}

// ask has a stop asked for beside the test, and returns where the run then stood.
func (s *scene) ask(kind journal.InterventionKind) (wait func() status.Run) {
	desk, now := s.look("test")
	done := make(chan status.Run, 1)
	go func() {
		now, _ = desk.Stop(s.Context(), now, kind, func(status.Run) error { return nil }) // the status says it all
		done <- now
	}()
	synctest.Wait()
	return func() status.Run { return <-done }
}

func TestAJobsNextProcessObeysAStopThatTheLastDidNotHear(t *testing.T) {
	play(t, gated+inShop, func(s *scene) {
		s.pod(Options{})()
		s.ask(journal.Stop)()
		s.setLabel("b", "gate", "open")
		s.want(s.run(Options{OwnPod: "next"}), journal.RolledBack, "stopped by tester")
		s.wantStory("a moved=yes; a -moved")
	})
}

func TestAResumeOverrulesAStopThatNobodyHeard(t *testing.T) {
	play(t, gated+"\n  - {name: Pause, pause: {for: 1m}}", func(s *scene) {
		s.pod(Options{})()
		s.ask(journal.Stop)()
		s.setLabel("b", "gate", "open")
		s.want(s.give(resume, Options{}), journal.Succeeded, "")
	})
}

func TestAHalfDoneRunObeysWhileItWaitsForItsWindow(t *testing.T) {
	for kind, outcome := range map[journal.InterventionKind]journal.Outcome{journal.Stop: journal.RolledBack, journal.Suspend: journal.Suspended} {
		play(t, gated, func(s *scene) {
			job := Options{Window: "00:00-01:00 UTC", WaitForWindow: true, OwnPod: "pod"}
			s.suspend(job)
			time.Sleep(2 * time.Hour)
			wait := s.start(job)
			s.wantStatus("test", status.Waiting, lock.Window)
			if ended := s.stop("test", kind); ended.Outcome != outcome || ended.AwaitsJob() {
				s.Errorf("the status is %+v", ended)
			}
			s.want(wait(), outcome, "by tester")
		})
	}
}

func TestAJobDoesNotTakeOverARunThatIsSuspendedASecondTime(t *testing.T) {
	play(t, gated, func(s *scene) {
		first := s.start(Options{})
		twin := s.start(Options{OwnPod: "pod"})
		s.stop("test", journal.Suspend)
		first()
		s.want(twin(), journal.Suspended, "a person has suspended it meanwhile")
		s.setLabel("b", "gate", "open")
		s.want(s.run(Options{}), journal.Succeeded, "") // the request that is left over is not for this one
	})
}

func TestStatusShowsNothingOfAConfigMapsData(t *testing.T) {
	play(t, "\n  - {name: Wait, timeout: 1m, wait: {resource: configmaps, name: b, until: '\"go\" in object.data'}}", func(s *scene) {
		wait := s.start(Options{})
		if waiting := s.wantStatus("test", status.Running, "").Waiting; !strings.HasSuffix(waiting[0], "object.data = …") {
			s.Errorf("it shows %q", waiting)
		}
		wait()
	})
}

func TestARunThatIsLeftOpenDuringAnothersRehearsalIsSeen(t *testing.T) {
	play(t, gated, func(s *scene) {
		meanwhile := func(context.Context, *journal.Result) (bool, error) {
			first := s.start(Options{})
			s.stop("test", journal.Suspend)
			first()
			s.cluster.BreakLocks()
			s.runOther(inShop, Options{RunID: "third"}) // which leaves a table without the suspended run
			return true, nil
		}
		s.want(s.runOther(gated, Options{Confirm: meanwhile}), journal.Refused, "run test (test) is suspended")
		desk, err := openDesk(s.Context(), s.dial, "", Options{})
		s.must(err)
		if open, err := desk.Status(s.Context()); err != nil || len(open) != 1 || open[0].RunID != "test" {
			s.Errorf("the open runs are %+v: %v", open, err)
		}
	})
}
