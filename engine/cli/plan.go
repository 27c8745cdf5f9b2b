package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/runner"
	"github.com/runbook/runbook/engine/internal/spec"
)

const snapshotUsage = "use this snapshot in place of a cluster: a `file` or folder from the snapshot command or kubectl get -o"

func (a *app) plan() *cobra.Command {
	var snapshot, out string
	command := &cobra.Command{
		Use:   "plan RUNBOOK",
		Short: "Say what a run would change, and which pods would move",
		Long: `Play a runbook and its rollback on a copy of the cluster, and say what would
change and which pods would move, be evicted or be stranded. It stores nothing in
the cluster and needs only the right to read. It exits with 3 if run would refuse,
except for the rights that you lack: those it only lists.`,
		Example: `  runbook plan ceph-csi-infra --set nodes=infra-1,infra-2,infra-3

  # Save the plan for review; run --plan then makes these changes and no others
  runbook plan move-web.yaml -f prod.yaml --out approved.jsonl

  # With no cluster
  runbook plan move-web.yaml -f prod.yaml --snapshot cluster.json`,
		Args: takes(1, 1),
	}
	params, flags := newParamFlags(command), newRunFlags(command)
	flags.addRehearsal(command)
	flags.addStart()
	command.Flags().StringVar(&snapshot, "snapshot", "", snapshotUsage)
	command.Flags().StringVar(&out, "out", "", "save the plan in this `file`, unless it is refused")
	a.out.formatFlag(command, "text", "json")
	a.out.verboseFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if out == "-" {
			return errors.New("--out takes a file, since the result goes to standard output")
		}
		invocation, err := a.in.invocation(args[0], params)
		if err != nil {
			return err
		}
		return a.planAndConclude(command.Context(), invocation, flags, snapshot, out)
	}
	return command
}

func (a *app) planAndConclude(ctx context.Context, invocation *spec.Invocation, flags *runFlags, snapshot, out string) error {
	options, err := flags.resolve(a)
	if err != nil {
		return err
	}
	a.warnOfWindow(options)
	rehearsal, err := a.rehearse(ctx, invocation, options, snapshot)
	switch {
	case isRefusal(err):
		a.withdraw(out)
		return a.out.concludeRefused(invocation.Runbook.Name, options.RunID, err)
	case err != nil:
		return err
	case rehearsal.Result.Outcome != journal.Succeeded:
		a.withdraw(out)
	case out != "":
		saved, err := rehearsal.Save()
		if err == nil {
			err = writeBytes(out, saved)
		}
		if err != nil {
			return err
		}
		a.out.logger.Info("saved the plan", "file", out)
	}
	return a.out.conclude(rehearsal.Result)
}

func (a *app) warnOfWindow(options runner.Options) {
	if err := options.CheckWindow(); err != nil {
		a.out.warn("the run will be refused: " + err.Error())
	}
}

// rehearse plans on the snapshot, or without one on the cluster.
func (a *app) rehearse(ctx context.Context, invocation *spec.Invocation, options runner.Options, snapshot string) (*runner.Rehearsal, error) {
	target, err := a.cluster.target(snapshot)
	if err != nil {
		return nil, err
	}
	return rehearseOn(ctx, target, invocation, options)
}

func rehearseOn(ctx context.Context, target runner.Target, invocation *spec.Invocation, options runner.Options) (*runner.Rehearsal, error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	options.SkipRehearsal = false
	return runner.Plan(ctx, target, invocation, options)
}

// withdraw removes the earlier plan that a refused one was to replace, so that
// it is not run in the belief that it is the new one. Any other file stays.
func (a *app) withdraw(path string) {
	if path == "" {
		return
	}
	note := "the plan is refused, so " + path + " was not written"
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		text, _ := os.ReadFile(path)
		chains, _ := journal.Read(text, nil)
		if len(chains) == 1 && chains[0][0].Start.Rehearsal && os.Remove(path) == nil {
			note += ", and the earlier plan there was removed"
		}
	}
	a.out.warn(note)
}
