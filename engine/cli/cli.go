// Package cli is the runbook command: its flags, prompts, signals and exit
// codes. What a command does to a cluster is the runner's business, and how a
// result looks is the report's.
package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/runbook/runbook/engine/internal/runner"
	"github.com/runbook/runbook/engine/internal/text"
)

// Main runs the command that os.Args names, and returns its exit code. It takes
// over the process: its signals, its logging, and how it crashes.
func Main() int {
	if code, supervised := superviseAsInit(); supervised {
		return code
	}
	// A crash ends by SIGABRT, since Go's usual exit code 2 means "nothing was changed".
	debug.SetTraceback("crash")
	tuneCollector()
	klog.SetLogger(logr.Discard())

	a := newApp()
	args := os.Args[1:]
	switch program := filepath.Base(os.Args[0]); {
	case strings.HasPrefix(program, "kubectl_complete-"):
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	case strings.HasPrefix(program, "kubectl-"):
		a.out.name = "kubectl runbook"
	}
	root := a.root()
	root.SetArgs(args)
	return a.out.exit(root.Execute())
}

// An app holds the commands, and the three things that they work with.
type app struct {
	cluster *connection
	in      *input
	out     *console
}

func newApp() *app {
	cluster := newConnection()
	return &app{cluster: cluster, in: &input{}, out: &console{name: "runbook", commandSuffix: cluster.commandSuffix}}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "runbook",
		Short: "Carry out a change to a Kubernetes cluster as one transaction",
		Long: `Carry out a change to a Kubernetes or OpenShift cluster as one transaction:
rehearsed first, written ahead to a journal, verified on the running pods, and
undone if it fails.

Exit codes:
  0  succeeded
  1  a step failed and every change was undone, a test failed, or an audit log has a fault
  2  bad runbook, parameter or usage; nothing was changed
  3  refused; nothing was changed
  4  needs attention: changes remain that should not
  5  suspended; resume or rollback goes on`,
		Example: `  runbook list
  runbook plan dedicate-nodes --set nodes=gpu-1,gpu-2 --set taints=gpu=true:NoSchedule
  runbook run ceph-csi-infra --set nodes=infra-1,infra-2,infra-3
  runbook rollback ID`,
		Version:       runner.Version(),
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: a.out.name},
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRun: func(*cobra.Command, []string) { a.out.logger = a.out.newLogger() },
	}
	root.SetFlagErrorFunc(flagError)
	choice(root, root.PersistentFlags(), &a.out.logFormat, "log-format", "", "the format of progress and logs", "text", "json", "logfmt")
	a.cluster.addFlags(root)

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Runbooks:", []*cobra.Command{a.list(), a.show(), a.validate(), a.schema()}},
		{"Rehearsing:", []*cobra.Command{a.plan(), a.test(), a.snapshot(), a.why()}},
		{"Changing a cluster:", []*cobra.Command{a.run(), a.resume(), a.rollback(), a.abandon(), a.job()}},
		{"Working as a team:", []*cobra.Command{a.approve(), a.status(), a.stop()}},
		{"The record:", []*cobra.Command{a.history(), a.report(), a.audit()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.version(), a.options())
	root.InitDefaultCompletionCmd()
	a.finish(root)
	return root
}

// finish gives every command's help the program's name, and makes a mistyped
// subcommand an error.
func (a *app) finish(command *cobra.Command) {
	command.Long, command.Example = a.out.named(command.Long), a.out.named(command.Example)
	if command.HasSubCommands() {
		command.Args = knownSubcommand
		if !command.Runnable() {
			command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
		}
	}
	for _, sub := range command.Commands() {
		a.finish(sub)
	}
}

func knownSubcommand(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, sub := range command.Commands() {
		names = append(names, sub.Name())
	}
	return fmt.Errorf("%s has no command %q; %s", command.CommandPath(), args[0], text.Suggest(args[0], names))
}

// takes demands between least and most arguments.
func takes(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return errors.New("an argument is missing; usage: " + command.UseLine())
		case len(args) > most && strings.Contains(args[most], "="):
			return fmt.Errorf("unexpected argument %q; a parameter is given as --set name=value", args[most])
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q; usage: %s", args[most], command.UseLine())
		}
		return nil
	}
}
