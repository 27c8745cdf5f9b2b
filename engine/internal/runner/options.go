// Package runner holds the commands. It reaches the cluster, takes the lock, and decides
// from a run's standing what a command does with it. Package plan then rehearses that,
// and package txn carries it out.
package runner

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/notify"
	"github.com/runbook/runbook/engine/internal/plan"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/txn"
	"github.com/runbook/runbook/engine/internal/window"
	"github.com/runbook/runbook/runbooks"
)

// Loader reads runbooks with every kind of step and the built-ins.
var Loader = spec.Loader{Kinds: step.Kinds, FS: runbooks.FS}

// version is set by the linker in a release's archives.
var version string

// Version returns the version of this module, wherever it is linked in.
func Version() string {
	const module = "github.com/runbook/runbook"
	if info, known := debug.ReadBuildInfo(); known && version == "" {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" {
				return strings.Trim(m.Version, "()")
			}
		}
	}
	return cmp.Or(version, "devel")
}

// The defaults of Options.
const (
	DefaultStateNamespace = "runbook-system"
	DefaultStepTimeout    = txn.DefaultStepTimeout
	DefaultConcurrency    = 16
)

// Options say how to run. The zero value of each is its default.
type Options struct {
	// Namespace is where targets are that name none.
	Namespace      string
	StateNamespace string
	// LockNamespace is by default the one that the run last had, or else the StateNamespace.
	LockNamespace string
	RunID, Ticket string
	// Reason is why the user steps in.
	Reason string
	// Allow holds the kinds of finding that do not block.
	Allow []string
	// Strict has every warning and every unverified step refuse a plan or a new run.
	Strict        bool
	SkipRehearsal bool
	NoRollback    bool
	// Repeat lets an action run again that has run before, or may have.
	Repeat bool
	// DryRun only rehearses a resumption or a rollback.
	DryRun bool

	StepTimeout, Settle, RollbackReserve time.Duration
	Concurrency                          int
	Window                               string
	WaitForWindow                        bool
	// WaitForLock is how long to queue behind other runs.
	WaitForLock time.Duration

	// AuditLog is a file's path.
	AuditLog string
	SignKey  ed25519.PrivateKey
	// SavedPlan binds the run to the changes of a Rehearsal's Save.
	SavedPlan []byte
	// Quorum says who must have approved that.
	Quorum Quorum
	// Notify holds the URLs of webhooks.
	Notify []string
	// Charts gives, by a chart's name in the runbook, a file to read in its place.
	Charts map[string]string
	// OwnPod is the pod that this process runs in, which it never evicts.
	OwnPod types.UID

	// Confirm, if set, is asked once, before anything is written.
	Confirm func(ctx context.Context, plan *journal.Result) (bool, error)
	// Answer, if set, puts an approval step's question to the person at hand. It fails if that
	// person does not answer, and the step then goes on waiting for others.
	Answer func(ctx context.Context, question journal.Question) (bool, error)
	// Observe is told what happens, one event at a time.
	Observe func(Event)
	// Suspend, once closed, stops the run at a safe point. Cancelling the context
	// rolls it back instead.
	Suspend <-chan struct{}
}

// An Event is one of its three fields. It holds no secret.
type Event struct {
	Record   *journal.Record
	Progress *Progress
	Notice   string
}

// A Quorum says who must have approved a saved plan, each as an Approver.
type (
	Quorum   = plan.Quorum
	Approver = plan.Approver
)

// maxReason keeps a reason within what a request and a report can carry.
const maxReason = 2000

// Progress is how far a step has come.
type Progress = txn.Progress

// Validate reports the options that make no sense.
func (o Options) Validate() error {
	var errs []error
	failf := func(format string, args ...any) { errs = append(errs, fmt.Errorf(format, args...)) }
	for _, kind := range o.Allow {
		if !slices.Contains(journal.FindingKinds, kind) {
			failf("--allow: %q is not a kind of finding; %s", kind, text.Suggest(kind, journal.FindingKinds))
		}
	}
	if o.RunID != "" && len(validation.IsDNS1123Label(o.RunID)) > 0 {
		failf("%q cannot be a run's id; use up to 63 lower-case letters, digits and '-'", o.RunID)
	}
	for _, flag := range [][2]string{{"--state-namespace", o.StateNamespace}, {"--lock-namespace", o.LockNamespace}} {
		if flag[1] != "" && len(validation.IsDNS1123Label(flag[1])) > 0 {
			failf("%s: %q cannot be a namespace's name; use up to 63 lower-case letters, digits and '-'", flag[0], flag[1])
		}
	}
	if min(o.StepTimeout, o.Settle, o.RollbackReserve, o.WaitForLock) < 0 || o.Concurrency < 0 {
		failf("--step-timeout, --settle, --rollback-reserve, --wait-for-lock and --concurrency cannot be negative")
	}
	if utf8.RuneCountInString(o.Reason) > maxReason {
		failf("--reason is longer than the limit of %d characters; shorten it, and name the ticket that has the rest", maxReason)
	}
	if o.Strict && o.SkipRehearsal {
		failf("--strict judges the rehearsal, so it cannot go with --skip-rehearsal")
	}
	for i, address := range o.Notify {
		if err := notify.Check(address); err != nil {
			failf("receiver %d of --notify: %w", i+1, err)
		}
	}
	errs = append(errs, o.checkQuorum())
	if o.Window == "" && (o.WaitForWindow && o.RunID == "" || o.RollbackReserve > 0) {
		failf("--wait-for-window and --rollback-reserve need --window")
	}
	if o.Window != "" {
		if _, err := window.Parse(o.Window); err != nil {
			failf("--window: %w", err)
		}
	}
	return errors.Join(errs...)
}

func (o Options) checkQuorum() error {
	switch q := o.Quorum; {
	case q.Approvals < 0:
		return errors.New("--approvals must be at least 1")
	case q.Approvers == nil && q.Approvals > 0:
		return errors.New("--approvals needs --approvers, the file of the keys that may approve")
	case q.Approvers != nil && o.SavedPlan == nil:
		return errors.New("--approvers needs --plan, the saved plan that they have approved")
	}
	return nil
}

func (o Options) withDefaults() Options {
	o.Namespace, o.StateNamespace = cmp.Or(o.Namespace, "default"), cmp.Or(o.StateNamespace, DefaultStateNamespace)
	o.Concurrency = cmp.Or(o.Concurrency, DefaultConcurrency)
	if o.Observe == nil {
		o.Observe = func(Event) {}
	}
	return o
}

// newRunID sorts by time, and is short enough to type.
func newRunID() string {
	return time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])
}
