package verdicts

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/test/backend"
	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

const (
	// hasty is the step timeout of a run that is expected to fail, and patient that of any other.
	hasty   = 4 * time.Second
	patient = 40 * time.Second
	// relapse is how long broken pods stay broken once a rollback has begun. A
	// rollback that does not wait for them is caught, and one that does soon ends.
	relapse = 1500 * time.Millisecond
	// jobBackoff is a little over the time for which a Job leaves its first lost pod unreplaced.
	jobBackoff = 12 * time.Second
)

// A scenario is all that a seed stands for.
type scenario struct {
	seed    int
	cluster cluster
	runbook runbook
	event   event
}

func drawScenario(seed int) scenario {
	s := scenario{seed: seed, cluster: drawCluster(diceFor(seed, clusterPart))}
	s.runbook = drawRunbook(diceFor(seed, runbookPart), s.cluster)
	if d := diceFor(seed, poolPart); d.percent(10) {
		s.runbook = drawPoolWork(d, s.cluster)
	}
	if d := diceFor(seed, openShiftPart); d.percent(10) {
		s.runbook = drawInfraMove(d, s.cluster)
	}
	possible := events
	if d := diceFor(seed, procedurePart); d.percent(25) {
		s.runbook, possible = drawProcedure(d, s.cluster), slices.Concat(events, procedureEvents)
	}
	d := diceFor(seed, eventPart)
	s.event = weighted(d, possible)
	for s.event.fits != nil && !s.event.fits(s.runbook) {
		s.event = weighted(d, possible)
	}
	if s.event.name == policyEvent.name {
		a := &author{runbook: s.runbook}
		a.applyConfigMap(receipt)
		s.runbook = a.runbook
	}
	return s
}

// A trial plays one scenario on a lab.
type trial struct {
	scenario
	t        *testing.T
	lab      *lab.Lab
	life     lab.Life
	dice     dice // for the event's details
	recorder *recorder
	backend  *backend.Backend
	log      auditLog
	before   *reading
	others   []edit
	heal     func() // ends the event's damage
	outcome  outcome
}

// play returns the scenario's outcome. A forced run's steps may take forcedTimeout.
func (s scenario) play(t *testing.T, l *lab.Lab, forcedTimeout time.Duration) outcome {
	must(t, l.Reset(t.Context()))
	tr := &trial{
		scenario: s, t: t, lab: l, life: l.Life(t), dice: diceFor(s.seed, detailPart), recorder: record(t, l.Client),
		log: auditLog(filepath.Join(t.TempDir(), "audit.jsonl")), heal: func() {}, outcome: outcome{seed: s.seed},
	}
	defer func() {
		if t.Failed() {
			t.Log(tr.outcome.story)
		}
	}()
	tr.note("the cluster is\n%sthe runbook is\n%s", s.cluster, s.runbook)
	tr.build()
	tr.backend = backend.Start(t, l)
	arguments := s.runbook.arguments(t, tr.backend.URL)
	plan := tr.result(tr.start("plan", arguments...).Wait())
	tr.outcome.unverified = unverified(plan)
	if calls := tr.backend.Calls(); calls != nil {
		tr.outcome.add(falseVerdict, fmt.Sprintf("the plan has run %v", calls))
	}
	if plan.Code == exitRefused {
		tr.force(plan, arguments, forcedTimeout)
	} else {
		tr.run(plan, arguments)
	}
	return tr.outcome
}

func (tr *trial) build() {
	tr.cluster.populate(tr.t, tr.lab, tr.runbook.install)
	tr.before = tr.rest(time.Now(), complete)
	pods := slices.DeleteFunc(slices.Clone(tr.before.pods), func(pod corev1.Pod) bool { return pod.Namespace != shop })
	tr.cluster.age(tr.life, len(pods))
	if c := tr.cluster; c.cordoned != "" || c.dead != "" || c.spare {
		tr.before = tr.rest(time.Now())
	}
	tr.note("the pods are\n%s", tr.before)
}

// The program's exit codes.
const (
	exitSucceeded      = 0
	exitRolledBack     = 1
	exitUsage          = 2
	exitRefused        = 3
	exitNeedsAttention = 4
)

func (tr *trial) run(plan *drive.Result, arguments []string) {
	tr.note("during the run, %s", tr.event.name)
	tr.lab.Kubelet.Give(lab.Behaviour{Unready: true}, lab.WithImage(faulty))
	promised := !tr.event.interferes && !tr.runbook.doomed && promises(plan)
	tr.outcome.add(falsePromise, tr.runbook.barrier.unannounced(plan)...)
	timeout := hasty
	if promised {
		timeout = patient
	}
	if tr.event.prepare != nil {
		tr.event.prepare(tr)
	}
	output := tr.follow(tr.start("run", append(arguments, "--yes", "--step-timeout", timeout.String(), "--audit-log", string(tr.log))...))
	seen := tr.observe()
	run := tr.result(output)
	if promised && run.Code != exitSucceeded && !failedAtAPod(run) {
		tr.outcome.add(falsePromise, fmt.Sprintf("the run exited with %d: %s", run.Code, run.Reason))
	}
	switch barrier := tr.runbook.barrier; {
	case run.Code == exitSucceeded:
		tr.outcome.class = success
		tr.accuse("after exit 0, ", seen.judgeSuccess(tr.runbook.asked, tr.runbook.claims), tr.judgeDeeds(run, tr.runbook.deeds), tr.judgeJobs())
		if tr.event.dooms {
			tr.outcome.add(falseVerdict, "the run exited with 0, though "+tr.event.name)
		}
		tr.rollBack(run, seen.atRest)
	case run.Code == exitRolledBack:
		tr.outcome.class = rollback
		tr.accuse("after the run rolled back, ", seen.judgeRollback(), tr.judgeDeeds(run, nil))
		if barrier.passedIn(run) {
			tr.outcome.add(falseVerdict, "the run rolled back past step "+barrier.key())
		}
	case run.Code == exitNeedsAttention && barrier.stopped(run):
		tr.outcome.class = rollback
		tr.accuse("after the run rolled back to its barrier, ", tr.judgeStop(run, seen))
	case run.Code == exitNeedsAttention && tr.runbook.maintained != nil && run.StoppedAt != nil:
		tr.outcome.class = rollback
		tr.accuse("after the maintenance stopped, ", judgeMaintenance(run, seen))
	default:
		tr.remark("run", run)
	}
}

// accuse notes the ways in which a verdict is untrue.
func (tr *trial) accuse(when string, faults ...[]string) {
	tr.outcome.add(falseVerdict, prefixed(when, slices.Concat(faults...))...)
}

// remark notes a command that gave up. What it says of its actions must be true all the same.
func (tr *trial) remark(command string, result *drive.Result) {
	tr.outcome.remark = fmt.Sprintf("the %s exited with %d (%s)", command, result.Code, tr.event.name)
	if result.RunID != "" {
		tr.accuse("after the "+command+" gave up, ", tr.judgeCalls(result))
	}
}

// follow waits for a run, and meanwhile plays the event.
func (tr *trial) follow(p *drive.Process) *drive.Output {
	ended := make(chan *drive.Output, 1)
	go func() { ended <- p.Wait() }()
	strike, moment := tr.event.strike, tr.dice.between(1, 2)
	var heal, giveUp <-chan time.Time
	for tick := time.Tick(10 * time.Millisecond); ; {
		select {
		case output := <-ended:
			return output
		case <-heal:
			tr.heal()
		case <-giveUp:
			// An undone step may take two minutes. A suspended run claims nothing.
			p.Signal(syscall.SIGTERM)
		case <-tick:
			if strike != nil && tr.log.count("intent")+tr.log.count("evicting")+tr.log.count("acting") >= moment {
				strike(tr, p)
				strike = nil
			}
			if heal == nil && tr.log.count("rollback") > 0 {
				heal, giveUp = time.After(relapse), time.After(patient)
			}
		}
	}
}

// rollBack undoes a run that has succeeded, perhaps after a colleague has worked on its objects.
func (tr *trial) rollBack(run *drive.Result, now *reading) {
	tr.heal()
	contested := tr.dice.percent(15) && tr.overwrite(now)
	if tr.dice.percent(40) {
		tr.editAlongside()
	}
	output := tr.start("rollback", run.RunID, "--yes", "--step-timeout", patient.String()).Wait()
	seen := tr.observe()
	undo, barrier := tr.result(output), tr.runbook.barrier
	isFinal := barrier != nil && barrier.kind != checkpoint
	switch {
	case undo.Code == exitSucceeded && isFinal:
		tr.outcome.add(falseVerdict, "the rollback exited with 0, past the point of no return")
	case undo.Code == exitSucceeded:
		tr.accuse("after the rollback, ", seen.judgeRollback(), tr.judgeDeeds(undo, nil), seen.judgeReaders(tr.runbook.readers, now))
	case isFinal && barrier.stopped(undo):
		tr.accuse("after the rollback to the point of no return, ", tr.judgeStop(undo, seen))
	case tr.runbook.maintained != nil && undo.StoppedAt != nil:
		tr.accuse("after the rollback of the maintenance, ", judgeMaintenance(undo, seen))
	case !contested:
		tr.remark("rollback", undo)
	}
}

// observe is called as soon as a command has ended.
func (tr *trial) observe() aftermath {
	seen := aftermath{before: tr.before, atExit: tr.read(), others: tr.others, mayLose: tr.runbook.mayLose, retired: tr.runbook.retired}
	seen.atRest = tr.rest(seen.atExit.at)
	seen.history = tr.recorder.history()
	tr.note("at rest, the pods are\n%s", seen.atRest)
	return seen
}

func (tr *trial) start(command string, arguments ...string) *drive.Process {
	return drive.Admin(tr.t, tr.lab).Start(slices.Concat([]string{command, "-o", "json"}, arguments)...)
}

// result reads a command's JSON, and notes what it says.
func (tr *trial) result(output *drive.Output) *drive.Result {
	if output.Code == exitUsage {
		tr.t.Fatalf("the generator has drawn bad input: %s", output)
	}
	if output.Code < 0 && strings.TrimSpace(output.Stdout) == "" {
		return &drive.Result{Output: output, Reason: "a signal ended it"}
	}
	result := output.Result()
	tr.note("%s exits with %d: %s", output.Args[0], output.Code, cmp.Or(result.Reason, result.Outcome))
	for _, step := range result.Steps {
		tr.note("  step %s (%s, undo %t): %s %s", step.Key, step.Kind, step.Undo, step.Status, step.Message)
	}
	for _, finding := range result.Findings {
		tr.note("  finding %s (blocks %t): %s: %s", finding.Kind, finding.Blocks, finding.Object, finding.Cause)
	}
	for _, leftover := range result.Remaining {
		tr.note("  remains: %s %s: %s", leftover.Object, leftover.Field.Path, leftover.Reason)
	}
	return result
}

func (tr *trial) note(format string, args ...any) {
	tr.outcome.story += strings.TrimRight(fmt.Sprintf(format, args...), " \n") + "\n"
}

func prefixed(prefix string, lines []string) []string {
	for i, line := range lines {
		lines[i] = prefix + line
	}
	return lines
}

// An auditLog is the file in which a run says how far it has come.
type auditLog string

// count returns how many records of that type it holds.
func (l auditLog) count(kind string) int {
	content, _ := os.ReadFile(string(l)) // it is not there until the run begins
	return bytes.Count(content, fmt.Appendf(nil, `"type":%q`, kind))
}
