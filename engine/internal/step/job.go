package step

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/spec"
)

// Job runs a pod once.
type Job struct {
	Namespace *string           `json:"namespace" doc:"The Job's namespace; by default the context's."`
	Image     string            `json:"image" doc:"The image of the one container."`
	Command   spec.Command      `json:"command" doc:"The program and its arguments, one to an entry, in place of the image's own. There is no shell, and $(NAME) stays as it is."`
	Env       map[string]string `json:"env" doc:"Environment variables. They are stored in the Job; to take one from a Secret, use template."`
	Node      *string           `json:"node" doc:"Runs it on this node, even if that is cordoned or tainted."`
	Template  PodTemplate       `json:"template" doc:"A whole pod template, in place of image, command and env. The log is that of its first container, or of the one that failed."`
}

var jobOutputs = eval.Names{"exitCode": {Kind: eval.Int}, "stdout": {Kind: eval.String}}

// A PodTemplate is a pod's metadata and spec, as a runbook gives them.
type PodTemplate map[string]any

// Validate demands a pod that runs once.
func (t PodTemplate) Validate() error {
	if t.container() == nil {
		return errors.New("the template has no spec.containers; give a pod's metadata and spec, as a Job's template has them")
	}
	if policy := change.Keys("spec", "restartPolicy").Get(t); policy != nil && policy != "Never" {
		return errors.New("the template's restartPolicy would run it more than once; set it to Never, or leave it out")
	}
	return nil
}

// container returns the first one, or nil.
func (t PodTemplate) container() map[string]any {
	containers, _ := change.Keys("spec", "containers").Get(t).([]any)
	if len(containers) == 0 {
		return nil
	}
	first, _ := containers[0].(map[string]any)
	return first
}

// command returns that of the first container with its arguments, or nil for the image's own.
func (t PodTemplate) command() (words []string) {
	command, _ := t.container()["command"].([]any)
	if command == nil {
		return nil
	}
	args, _ := t.container()["args"].([]any)
	for _, word := range slices.Concat(command, args) {
		words = append(words, eval.Text(word))
	}
	return words
}

// Check demands one way of describing the pod.
func (j *Job) Check(given spec.Given) error {
	switch {
	case given("image", "template") == 0:
		return errors.New("there is nothing to run; give image, or a whole pod template")
	case given("template") == 1 && given("image", "command", "env") > 0:
		return spec.Faultf("template", "template describes the whole pod; move image, command and env into its container")
	}
	return nil
}

// Validate refuses what came out empty, and so would run somewhere else than was meant.
func (j *Job) Validate() error {
	switch {
	case j.Namespace != nil && *j.Namespace == "":
		return spec.Faultf("namespace", "the namespace is empty; name one, or leave it out for the context's")
	case j.Node != nil && *j.Node == "":
		return spec.Faultf("node", "the node is empty; name one, or leave it out for any")
	case j.Template == nil && strings.TrimSpace(j.Image) == "":
		return spec.Faultf("image", "the image is empty; name one")
	}
	return nil
}

// Run implements Action.
func (j *Job) Run(ctx context.Context, r Runner) (outputs Outputs, _ error) {
	job := effect.Job{Namespace: r.Namespace(), Template: j.template(), Args: j.Command}
	if j.Template != nil {
		job.Args = j.Template.command()
	}
	if j.Namespace != nil {
		job.Namespace = *j.Namespace
	}
	image, _ := PodTemplate(job.Template).container()["image"].(string)
	job.Image, job.Spec = cmp.Or(j.Image, image), j.asGiven(job.Namespace)
	if j.Node != nil {
		job.Ready = func(ctx context.Context) error {
			_, err := (&Target{Resource: cluster.Nodes.Plural, Name: j.Node}).find(ctx, r)
			return err
		}
	}
	err := r.Do(ctx, job.Work(&outputs))
	return outputs, err
}

// asGiven returns the fields in the runbook's own spelling, in which secrets are known.
func (j *Job) asGiven(namespace string) map[string]any {
	fields := map[string]any{"namespace": namespace}
	if j.Node != nil {
		fields["node"] = *j.Node
	}
	if j.Template != nil {
		fields["template"] = map[string]any(j.Template)
		return fields
	}
	fields["image"] = j.Image
	for _, arg := range j.Command {
		command, _ := fields["command"].([]any)
		fields["command"] = append(command, arg)
	}
	for name, value := range j.Env {
		change.Keys("env", name).Set(fields, value)
	}
	return fields
}

func (j *Job) template() map[string]any {
	template := map[string]any{"spec": map[string]any{"containers": []any{j.container()}}}
	if j.Template != nil {
		template = runtime.DeepCopyJSON(j.Template)
	}
	if j.Node != nil {
		// A pod that names its node passes the scheduler by, and so the cordon.
		change.Keys("spec", "nodeName").Set(template, *j.Node)
		tolerations := change.Keys("spec", "tolerations")
		own, _ := tolerations.Get(template).([]any)
		tolerations.Set(template, append(own, map[string]any{"operator": "Exists"}))
	}
	return template
}

func (j *Job) container() map[string]any {
	var command, env []any
	for _, arg := range j.Command {
		command = append(command, unexpanded(arg))
	}
	for _, name := range slices.Sorted(maps.Keys(j.Env)) {
		env = append(env, map[string]any{"name": name, "value": unexpanded(j.Env[name])})
	}
	container := map[string]any{"name": "main", "image": j.Image}
	if command != nil {
		container["command"] = command
	}
	if env != nil {
		container["env"] = env
	}
	return container
}

// unexpanded spells text so that the kubelet, which replaces $(NAME) and $$, leaves it as it is.
var unexpanded = strings.NewReplacer("$$", "$$$$", "$(", "$$(").Replace
