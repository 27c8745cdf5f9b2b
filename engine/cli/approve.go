package cli

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"

	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/report"
	"github.com/runbook/runbook/engine/internal/runner"
	"github.com/runbook/runbook/engine/internal/text"
)

func (a *app) approve() *cobra.Command {
	var step string
	command := &cobra.Command{
		Use:   "approve FILE-or-ID",
		Short: "Approve a saved plan, or let a run's approval step go on",
		Long: `Given a saved plan, show it and add an approval to the file, signed with --sign-key.
That needs no cluster. With --approvers, run and job demand such approvals.

Given a run's id, say yes to the approval step that the run waits at. The journal
records who you are to the API server.`,
		Example: `  runbook approve plan.jsonl --sign-key my-key.pem --reason "CHG-1042"
  runbook approve ID --reason "the backup is verified"`,
		Args: takes(1, 1),
	}
	flags := newRunFlags(command)
	flags.addYes()
	flags.addReason()
	command.Flags().StringVar(&flags.signKeyFile, "sign-key", "", "sign a plan's approval with the Ed25519 private key in this PEM `file`")
	command.Flags().StringVar(&step, "step", "", "approve only if the run waits at the step with this `key`")
	a.out.formatFlag(command, "text", "json")
	a.out.verboseFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		options, err := flags.resolve(a)
		if err != nil {
			return err
		}
		switch isFile := namesFile(args[0]); {
		case isFile && step != "":
			return fmt.Errorf("--step is for a run, and %s names a file; leave it out to approve a saved plan", args[0])
		case isFile:
			return a.approvePlan(command.Context(), args[0], flags, options)
		case options.SignKey != nil:
			return fmt.Errorf("--sign-key is for a saved plan, and there is no file %s; leave it out to approve a run's step", args[0])
		}
		return a.approveStep(command.Context(), args, step, flags, options)
	}
	return command
}

func (a *app) approveStep(ctx context.Context, args []string, step string, flags *runFlags, options runner.Options) error {
	desk, runs, err := a.lookAt(ctx, args, options)
	if err != nil {
		return err
	}
	run := runs[0]
	switch question := run.Question; {
	case question == nil:
		return refusal{fmt.Errorf("run %s is not waiting for an approval: %s", run.RunID, report.StatusLine(run))}
	case step != "" && step != question.Step:
		return refusal{fmt.Errorf("run %s waits at step %s, not at step %s; it asks: %s", run.RunID, question.Step, step, question.Message)}
	}
	if err := a.askAbout(ctx, flags, run, fmt.Sprintf("Step %s: %s", run.Question.Step, run.Question.Message)); err != nil {
		return err
	}
	heard, err := desk.Approve(ctx, run)
	if err != nil {
		return refusal{err}
	}
	if a.out.format == "json" {
		return report.JSON(os.Stdout, map[string]any{"runId": run.RunID, "step": run.Question.Step, "heard": heard})
	}
	done := "The run has recorded that."
	if !heard {
		done = "No process has heard that yet; it counts as soon as the run is resumed."
	}
	_, err = fmt.Printf("Approved step %s of run %s. %s\n", oneLine(run.Question.Step), oneLine(run.RunID), done)
	return err
}

func (a *app) approvePlan(ctx context.Context, path string, flags *runFlags, options runner.Options) error {
	switch {
	case path == "-":
		return errors.New("an approval is added to the plan's file, so that cannot be standard input")
	case options.SignKey == nil:
		return errors.New("approving a saved plan takes --sign-key, your Ed25519 private key; " + makeKey)
	}
	saved, err := a.readSaved(path)
	if err != nil {
		return err
	}
	for _, line := range saved.Unshown() {
		a.out.warn("the plan allows this too, although it does not show it: " + line)
	}
	if err := a.askAboutPlan(ctx, flags, saved.Result()); err != nil {
		return err
	}
	err = exclusively(path, func() error {
		now, err := a.readSaved(path)
		if err != nil {
			return err
		}
		if now.Digest() != saved.Digest() {
			return refusal{fmt.Errorf("%s has been replaced since it was shown; approve it again", path)}
		}
		saved = now
		return a.signOff(path, saved, options)
	})
	if err != nil {
		return err
	}
	if a.out.format == "json" {
		return report.JSON(os.Stdout, saved.Result())
	}
	others := slices.DeleteFunc(saved.Result().Approvals, func(s journal.Signoff) bool { return s.ByAuthor })
	_, err = fmt.Printf("%s now has %s. A run counts those whose keys are among its --approvers.\n", oneLine(path), text.Count(len(others), "approval"))
	return err
}

func (a *app) readSaved(path string) (*runner.Saved, error) {
	data, err := a.in.readRecord(path)
	if err != nil {
		return nil, err
	}
	saved, err := runner.ReadSaved(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return saved, nil
}

// askAboutPlan shows the plan even under --yes, so that a log has what was approved.
func (a *app) askAboutPlan(ctx context.Context, flags *runFlags, plan *journal.Result) error {
	if flags.yes && a.out.format == "json" {
		return nil
	}
	if flags.yes {
		return a.out.summarize(os.Stdout, plan)
	}
	person := a.in.terminal()
	if person == nil {
		return errNoTerminal
	}
	agreed, err := a.out.confirm(ctx, person, plan, "Approve this plan for "+plan.Runbook)
	if err == nil && !agreed {
		return errDeclined
	}
	return err
}

func (a *app) signOff(path string, saved *runner.Saved, options runner.Options) error {
	own := journal.Fingerprint(options.SignKey.Public().(ed25519.PublicKey))
	isOwn := func(s journal.Signoff) bool { return s.Fingerprint == own }
	if slices.ContainsFunc(saved.Result().Approvals, isOwn) {
		a.out.warn("this key has approved the plan already, and one key counts once")
		return nil
	}
	approved, err := saved.Approve(options.SignKey, login(), options.Reason)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(saved.Result().Approvals, func(s journal.Signoff) bool { return isOwn(s) && s.ByAuthor }) {
		a.out.warn("this key is the plan's author's, so its approval does not count")
	}
	if !saved.Signed() {
		a.out.warn("the plan is not signed, so --approvers will refuse it; its author makes it again with `runbook plan --sign-key`")
	}
	return rewriteFile(path, approved)
}

func login() string {
	host, _ := os.Hostname() // both are only for people
	account, err := user.Current()
	if err != nil {
		return host
	}
	return account.Username + "@" + host
}
