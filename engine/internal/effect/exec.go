package effect

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// NoExitCode is the exitCode of a program that did not run to its end.
const NoExitCode = -1

// An Exec is a command to run in a container.
type Exec struct {
	// Find returns where it runs, or nil if it is not to run. It is not asked about a
	// command that has run already, whose target may be gone by now.
	Find func(context.Context) (*Host, error)
	// Container is as the runbook has it, and may be empty.
	Container string
	Args      []string
	Stdin     *string
	// Until is as in Action, and then decides in place of the exit code. It words what is
	// lacking from the outputs as they may be shown.
	Until func(outputs, shown Outputs) (lacking string, _ error)
}

// A Host is the pods of which one runs a command.
type Host struct {
	// Name stays the same from one pod to the next. No Namespace means any.
	Name, Namespace string
	// Pick returns the container to use now, or else what there is to wait for.
	Pick func(context.Context, cluster.Reader) (cluster.Container, cluster.Progress, error)
}

// Work is the work of waiting for a pod and running the command there. It fills in the outputs.
func (e Exec) Work(outputs *Outputs) Work {
	return func(ctx context.Context, s *Step) error {
		if earlier := s.Entry.Action; earlier != nil && earlier.State == journal.ActionSucceeded {
			*outputs = earlier.Outputs
			return nil
		}
		if _, err := s.newAttempt(journal.Action{}); err != nil {
			return err
		}
		host, err := e.Find(ctx)
		if err != nil {
			return err
		}
		if host == nil {
			*outputs = Outputs{"exitCode": int64(NoExitCode), "stdout": "", "stderr": ""}
			return nil
		}

		a := e.action(s, host)
		s.Needs.Require(a.Requires...)
		if !s.ReadOnly && host.Namespace != "" {
			s.Needs.Disturbs(journal.ClaimOf(host.Namespace))
		}
		var in cluster.Container
		err = s.Await(ctx, func(ctx context.Context, r cluster.Reader) (p cluster.Progress, err error) {
			in, p, err = host.Pick(ctx, r)
			return p, err
		})
		if err != nil && !onlyTheRunCanTell(err) {
			return err
		}
		a.Object = in.Pod
		called := false
		a.Call = func(ctx context.Context, w Writer) (Outputs, error) {
			if called {
				return e.callAgain(ctx, s, w, host)
			}
			called = true
			return e.call(ctx, s, w, in)
		}
		return a.Work(outputs)(ctx, s)
	}
}

// onlyTheRunCanTell reports whether a rehearsal could not see the end of a wait.
func onlyTheRunCanTell(err error) bool {
	stuck, isStuck := errors.AsType[*cluster.StuckError](err)
	return isStuck && !stuck.Certain || errors.Is(err, cluster.ErrUnknowable)
}

func (e Exec) action(s *Step, host *Host) Action {
	a := Action{
		Kind: "exec", What: fmt.Sprintf("the command %s in %s", showCommand(s.Secrets, e.Args), host.Name),
		Spec:     map[string]any{"target": host.Name, "command": asList(e.Args)},
		Requires: []cluster.Access{cluster.PodExec.Access("create", host.Namespace, ""), cluster.PodExec.Access("get", host.Namespace, "")},
		Planned:  Outputs{"exitCode": int64(0), "stdout": NotKnownYet, "stderr": NotKnownYet},
	}
	if e.Container != "" {
		a.Spec["container"] = e.Container
	}
	if e.Stdin != nil {
		a.Spec["stdin"] = *e.Stdin
	}
	if e.Until != nil {
		a.Until = func(outputs Outputs) (string, error) {
			brief := func(name string) string { return lastWords(s.Secrets, outputs[name].(string)) }
			return e.Until(outputs, Outputs{"exitCode": outputs["exitCode"], "stdout": brief("stdout"), "stderr": brief("stderr")})
		}
	}
	return a
}

// callAgain picks anew, since the pod may have been replaced since the last call.
func (e Exec) callAgain(ctx context.Context, s *Step, w Writer, host *Host) (Outputs, error) {
	in, p, err := host.Pick(ctx, w)
	if err != nil {
		return nil, err
	}
	if !p.Done() {
		return nil, errors.New(p.Waiting[0])
	}
	return e.call(ctx, s, w, in)
}

func (e Exec) call(ctx context.Context, s *Step, w Writer, in cluster.Container) (Outputs, error) {
	var stdout, stderr tail
	command := cluster.Command{In: in, Args: e.Args, Stdout: &stdout, Stderr: &stderr}
	if e.Stdin != nil {
		command.Stdin = strings.NewReader(*e.Stdin)
	}
	code, err := w.Exec(ctx, command)
	if errors.Is(err, cluster.ErrNotRun) {
		return nil, fmt.Errorf("%s: %w; %w", in.Pod, err, ErrNotBegun)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.Pod, err)
	}
	out, errOut := stdout.text(s.Secrets), stderr.text(s.Secrets)
	outputs := Outputs{"exitCode": int64(code), "stdout": out, "stderr": errOut}
	if code == 0 || e.Until != nil {
		return outputs, nil
	}
	message := fmt.Sprintf("%s: the command exited with code %d", in.Pod, code)
	if strings.TrimSpace(errOut) == "" {
		return outputs, errors.New(withOutput(s.Secrets, message, "its stdout", out))
	}
	return outputs, errors.New(withOutput(s.Secrets, message, "its stderr", errOut))
}

// showCommand writes a command on one short line. It masks before it cuts.
func showCommand(secrets *journal.Secrets, args []string) string {
	const longest = 120
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = secrets.Mask(arg)
		if quoted := change.Show(words[i]); arg == "" || strings.ContainsAny(quoted, ` \'`) {
			words[i] = quoted
		}
	}
	line := []rune(strings.Join(words, " "))
	if len(line) > longest {
		line = append(line[:longest], []rune("...")...)
	}
	return "`" + string(line) + "`"
}

func asList(texts []string) []any {
	list := make([]any, len(texts))
	for i, text := range texts {
		list[i] = text
	}
	return list
}
