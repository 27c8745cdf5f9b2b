package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/runbook/runbook/engine/internal/job"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/report"
	"github.com/runbook/runbook/engine/internal/runner"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
)

func (a *app) job() *cobra.Command {
	var snapshot string
	var wanted job.Spec
	command := &cobra.Command{
		Use:   "job RUNBOOK --image IMAGE",
		Short: "Print a Job or CronJob that runs a runbook unattended",
		Long: `Print what kubectl apply needs to run a runbook unattended: a Job, or with
--schedule a CronJob, its files, and the least RBAC that the run and its rollback
need. It plans first to learn that, and refuses if a step would fail. It checks a saved
plan and its approvals just as the Job will.

The flags of run are passed on to the Job. The output holds a Secret with the
parameters, the signing key and the URLs to notify.
The state namespace is created now if it is missing, so that deleting the manifests
can never delete the journals.`,
		Example: `  runbook job gitops-infra --set taint=true --image registry.example.com/runbook:1.0 \
    --window 'Sat 22:00-04:00 Europe/Berlin' --wait-for-window | kubectl apply -f -

  runbook job patch-pool.yaml --image registry.example.com/runbook:1.0 --schedule '0 22 * * 6'`,
		Args: takes(1, 1),
	}
	params, flags := newParamFlags(command), newRunFlags(command)
	flags.addRun(command)
	command.Flags().StringVar(&wanted.Image, "image", "", "the `image` of runbook that the pod runs")
	command.Flags().StringVar(&wanted.Schedule, "schedule", "", "make a CronJob with this `schedule`, in the window's time zone")
	command.Flags().StringVar(&wanted.ServiceAccount, "service-account", "", "run as the ServiceAccount of this `name` in the state namespace, and generate no RBAC")
	command.Flags().StringVar(&snapshot, "snapshot", "", snapshotUsage)
	a.out.formatFlag(command, "yaml", "json")
	command.RunE = func(command *cobra.Command, args []string) error {
		invocation, err := a.in.invocation(args[0], params)
		if err != nil {
			return err
		}
		options, err := flags.resolve(a)
		if err != nil {
			return err
		}
		if err := describeRun(&wanted, invocation, options, command.Flags()); err != nil {
			return err
		}
		a.warnOfWindow(options)
		if options.SignKey != nil && slices.ContainsFunc(options.Quorum.Approvers, func(a runner.Approver) bool { return a.Key.Equal(options.SignKey.Public()) }) {
			a.out.warn("--sign-key is among the approvers' keys, and whoever can read the Job's Secret can approve with it; give the Job a key of its own")
		}
		// The window, the id, the log and the rights are those of the run to come.
		options.DryRun = false
		options.Window, options.WaitForWindow, options.RollbackReserve, options.RunID, options.AuditLog = "", false, 0, "", ""
		target, err := a.cluster.target(snapshot)
		if err != nil {
			return err
		}
		rehearsal, err := rehearseOn(command.Context(), target, invocation, options)
		if err != nil {
			return err
		}
		if result := rehearsal.Result; result.Outcome != journal.Succeeded && (options.SavedPlan != nil || options.Strict) {
			return refusal{fmt.Errorf("the Job would be refused: %s", strings.Join(append([]string{result.Reason}, blocking(result)...), "\n"))}
		}
		if err := a.judgeForJob(rehearsal.Result, wanted); err != nil {
			return err
		}
		if err := describeNeeds(&wanted, rehearsal); err != nil {
			return err
		}
		if wanted.ServiceAccount != "" {
			wanted.HasStateNamespace = true // which that is in
			return a.printJob(wanted)
		}
		options.Observe = func(event runner.Event) { a.out.warn(event.Notice) }
		if wanted.HasStateNamespace, err = runner.PrepareState(command.Context(), target, options); err != nil {
			return refusal{err}
		}
		return a.printJob(wanted)
	}
	return command
}

// passedOn are the flags that a Job's run takes just as they were given.
var passedOn = []string{
	"approvals", "concurrency", "dry-run", "lock-namespace", "log-format", "no-rollback", "rollback-reserve", "settle",
	"skip-rehearsal", "step-timeout", "strict", "ticket", "wait-for-lock", "wait-for-window",
}

func describeRun(s *job.Spec, invocation *spec.Invocation, options runner.Options, flags *pflag.FlagSet) (err error) {
	runbook := invocation.Runbook
	s.Runbook, s.Root, s.Sources, s.Sensitive = runbook.Name, runbook.Root, runbook.Sources, len(runbook.Sensitive) > 0
	s.Params, s.Plan = invocation.Params, options.SavedPlan
	s.StateNamespace, s.Namespace = options.StateNamespace, options.Namespace
	s.RunID, s.Window, s.AuditLog = options.RunID, options.Window, options.AuditLog
	for _, name := range passedOn {
		if flag := flags.Lookup(name); flag.Changed {
			s.Flags = append(s.Flags, "--"+name+"="+flag.Value.String())
		}
	}
	for _, kind := range options.Allow {
		s.Flags = append(s.Flags, "--allow="+kind)
	}
	s.Notify = options.Notify
	if s.Approvers, err = encodePublicKeys(options.Quorum.Approvers); err != nil {
		return err
	}
	if options.SignKey != nil {
		s.SignKey, err = encodePrivateKey(options.SignKey)
	}
	return errors.Join(err, s.Validate())
}

func describeNeeds(s *job.Spec, rehearsal *runner.Rehearsal) error {
	s.Access, s.Taints, s.NewNamespaces = rehearsal.Access, rehearsal.Taints, rehearsal.Namespaces
	s.Charts = map[string][]byte{}
	for name, chart := range rehearsal.Charts {
		archive, err := chart.Archive()
		if err != nil {
			return err
		}
		s.Charts[name] = archive
	}
	return nil
}

// judgeForJob refuses a rehearsal that did not reach its end, since the rights
// of the later steps are then unknown. All else may be mended before the Job runs.
func (a *app) judgeForJob(result *journal.Result, wanted job.Spec) error {
	brokeOff := slices.ContainsFunc(result.Steps, func(s journal.Step) bool {
		return !s.Undo && (s.Status == journal.Failed || s.Status == journal.Running)
	})
	if result.Outcome != journal.Succeeded && (brokeOff || result.Plan == nil || len(result.Steps) == 0) {
		return refusal{fmt.Errorf("the rehearsal did not reach its end, so the Job's permissions are not all known: %s", result.Reason)}
	}
	if result.Outcome != journal.Succeeded {
		a.out.warn("run by you and now, this would be refused: " + result.Reason)
	}
	for _, finding := range blocking(result) {
		a.out.warn("the Job will be refused while this stands " + finding)
	}
	if plan := result.Plan; plan != nil {
		if wanted.ServiceAccount != "" {
			a.out.warn("the rights of " + wanted.ServiceAccount + " are not checked; `runbook plan --as system:serviceaccount:" + wanted.StateNamespace + ":" + wanted.ServiceAccount + "` does that")
		} else if len(plan.Missing) > 0 {
			a.out.warn("you lack " + text.Count(len(plan.Missing), "permission") + " that the Job is given; whoever applies its roles must hold them")
		}
		if plan.Unverified > 0 {
			a.out.warn("the rehearsal left " + text.Count(plan.Unverified, "step") + " unverified; `runbook plan` says why")
		}
	}
	return nil
}

func blocking(result *journal.Result) (lines []string) {
	for _, finding := range result.Findings {
		if finding.Blocks {
			lines = append(lines, fmt.Sprintf("(%s): %s: %s; %s", finding.Kind, finding.Object, finding.Cause, finding.Remedy))
		}
	}
	return lines
}

func (a *app) printJob(wanted job.Spec) error {
	manifests, err := job.Build(wanted)
	if err != nil {
		return err
	}
	for _, warning := range manifests.Warnings {
		a.out.warn(warning)
	}
	if a.out.format == "json" {
		return report.JSON(os.Stdout, manifests.List())
	}
	documents, err := manifests.YAML()
	if err != nil {
		return err
	}
	return writeBytes("", documents)
}
