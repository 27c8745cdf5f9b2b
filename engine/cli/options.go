package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/job"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/runner"
)

// runFlags are the runner's options as flags give them. Each command adds the groups that it takes.
type runFlags struct {
	runner.Options
	set                       *pflag.FlagSet
	yes                       bool
	planFile, signKeyFile     string
	approversFile, notifyFile string
	chartFiles                []string
}

func newRunFlags(command *cobra.Command) *runFlags { return &runFlags{set: command.Flags()} }

func (f *runFlags) addYes() {
	f.set.BoolVarP(&f.yes, "yes", "y", false, "go ahead without asking")
}

// addRecord adds the flags of the audit trail.
func (f *runFlags) addRecord() {
	f.set.StringVar(&f.AuditLog, "audit-log", "", "append the audit trail to this `file`, as JSON Lines")
	f.set.StringVar(&f.signKeyFile, "sign-key", "", "sign the audit trail with the Ed25519 private key in this PEM `file`")
}

// addRehearsal adds the flags of every command that rehearses.
func (f *runFlags) addRehearsal(command *cobra.Command) {
	f.addRecord()
	f.set.StringSliceVar(&f.Allow, "allow", nil, "accept findings of these `kinds`: "+strings.Join(journal.FindingKinds, ", "))
	complete(command, "allow", cobra.FixedCompletions(journal.FindingKinds, cobra.ShellCompDirectiveNoFileComp))
	f.set.DurationVar(&f.StepTimeout, "step-timeout", 0, "the deadline of steps that set none (default 10m, or what the run began with)")
	f.set.StringArrayVar(&f.chartFiles, "chart-file", nil, "read the chart that the runbook calls NAME from an archive, as `NAME=FILE`")
}

// addStart adds the flags of every command that starts a journal.
func (f *runFlags) addStart() {
	f.set.StringVar(&f.Ticket, "ticket", "", "record this `reference` to a change ticket")
	f.set.BoolVar(&f.Strict, "strict", false, "refuse if the rehearsal has any warning or unverified step")
}

func (f *runFlags) addReason() {
	f.set.StringVar(&f.Reason, "reason", "", "record this `text` as your reason")
}

func (f *runFlags) addNotify() {
	f.set.StringArrayVar(&f.Notify, "notify", nil, "tell the webhook at this `URL` what becomes of the run; may be repeated")
	f.set.StringVar(&f.notifyFile, "notify-file", "", "read the URLs to notify from this `file`, one on each line")
}

// addExecution adds the flags of every command that changes a cluster.
func (f *runFlags) addExecution(command *cobra.Command) {
	f.addYes()
	f.addRehearsal(command)
	f.addNotify()
	f.set.DurationVar(&f.WaitForLock, "wait-for-lock", 0, "queue this long behind other runs, rather than refuse")
	f.set.BoolVar(&f.DryRun, "dry-run", false, "rehearse, and change nothing")
	f.set.BoolVar(&f.SkipRehearsal, "skip-rehearsal", false, "do not rehearse first")
	f.set.IntVar(&f.Concurrency, "concurrency", 0, fmt.Sprintf("how many writes may be under way at once (default %d)", runner.DefaultConcurrency))
}

func (f *runFlags) addRepeat() {
	f.set.BoolVar(&f.Repeat, "repeat", false, "run an action again although it has run before, or may have")
}

func (f *runFlags) addWaitForWindow() {
	f.set.BoolVar(&f.WaitForWindow, "wait-for-window", false, "wait for the window to open, rather than refuse")
}

// addRun adds all the flags of the run command.
func (f *runFlags) addRun(command *cobra.Command) {
	f.addExecution(command)
	f.addStart()
	f.addWaitForWindow()
	f.set.StringVar(&f.planFile, "plan", "", "make the changes of the saved plan in this `file`, and no others")
	f.set.StringVar(&f.approversFile, "approvers", "", "demand that the saved plan is approved by the public keys in this PEM `file`")
	f.set.IntVar(&f.Quorum.Approvals, "approvals", 0, "how many of the approvers, other than the plan's author, must have approved it (default 1)")
	f.set.StringVar(&f.RunID, "run-id", "", "the run's `id`; an unfinished run of that id is resumed, and a finished one's outcome repeated")
	f.set.BoolVar(&f.NoRollback, "no-rollback", false, "leave the changes in place if a step fails")
	f.set.DurationVar(&f.Settle, "settle", 0, "wait this long before the last check")
	f.set.StringVar(&f.Window, "window", "", "the maintenance `window`: 'Sat,Sun 22:00-04:00 Europe/Berlin', or START/END in RFC 3339")
	f.set.DurationVar(&f.RollbackReserve, "rollback-reserve", 0, "how much of the window's end to keep for a rollback (default: a quarter)")
}

// resolve reads the files that the flags name, and checks the whole.
func (f *runFlags) resolve(a *app) (runner.Options, error) {
	options := f.Options
	options.Namespace, options.StateNamespace, options.LockNamespace = a.cluster.namespace(), a.cluster.stateNamespace, a.cluster.lockNamespace
	options.OwnPod = types.UID(os.Getenv(job.PodUIDVariable))
	if err := f.refuseEmpty(); err != nil {
		return options, err
	}
	if f.set.Changed("rollback-reserve") && f.RollbackReserve == 0 {
		options.RollbackReserve = time.Nanosecond // to the runner, zero is the default
	}

	var err error
	if f.planFile != "" {
		if options.SavedPlan, err = a.in.readRecord(f.planFile); err != nil {
			return options, fmt.Errorf("--plan: %w", err)
		}
	}
	if f.signKeyFile != "" {
		if options.SignKey, err = a.in.readPrivateKey(f.signKeyFile); err != nil {
			return options, fmt.Errorf("--sign-key: %w", err)
		}
	}
	if f.approversFile != "" {
		if options.Quorum.Approvers, err = a.in.readPublicKeys(f.approversFile); err != nil {
			return options, fmt.Errorf("--approvers: %w", err)
		}
	}
	if f.notifyFile != "" {
		addresses, err := a.in.readAddresses(f.notifyFile)
		if err != nil {
			return options, fmt.Errorf("--notify-file: %w", err)
		}
		options.Notify = slices.Concat(options.Notify, addresses)
	}
	options.Charts = map[string]string{}
	for _, pair := range f.chartFiles {
		at := strings.LastIndex(pair, "=")
		if at <= 0 || at == len(pair)-1 {
			return options, fmt.Errorf("--chart-file %q: give it as NAME=FILE", pair)
		}
		options.Charts[pair[:at]] = pair[at+1:]
	}
	return options, options.Validate()
}

// refuseEmpty keeps a shell variable that is not set from switching a guard off.
func (f *runFlags) refuseEmpty() error {
	for name, empty := range map[string]string{
		"plan": "", "window": "", "audit-log": "", "sign-key": "", "run-id": "", "snapshot": "", "out": "", "schedule": "",
		"approvers": "", "notify-file": "", "lock-namespace": "", "step": "", "service-account": "", "step-timeout": "0s", "concurrency": "0", "approvals": "0",
	} {
		if flag := f.set.Lookup(name); flag != nil && flag.Changed && flag.Value.String() == empty {
			return fmt.Errorf("--%s cannot be %q; give it a value, or leave it out", name, empty)
		}
	}
	return nil
}
