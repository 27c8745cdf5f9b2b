package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
	"github.com/runbook/runbook/engine/internal/txn/txntest"
)

// A call is an action that only these tests have. It adds its text to the story.
type call struct {
	Say string `json:"say" required:"true"`
}

func init() {
	Loader.Kinds = append(slices.Clone(Loader.Kinds), spec.Kind{
		Name: "call", Role: spec.Runs, New: func() any { return &call{} }, Outputs: eval.Names{"said": {Kind: eval.String}},
	})
}

func (c *call) Run(ctx context.Context, r step.Runner) (outputs step.Outputs, err error) {
	action := effect.Action{
		Kind: "call", What: "the call " + c.Say, Spec: map[string]any{"say": c.Say},
		Planned: step.Outputs{"said": effect.NotKnownYet}, Call: c.make,
	}
	err = r.Do(ctx, action.Work(&outputs))
	return outputs, err
}

// make goes through a request, so that a crash can come before or after it.
func (c *call) make(ctx context.Context, w effect.Writer) (step.Outputs, error) {
	site, real := w.(memorySite)
	if !real {
		return nil, cluster.ErrUnknowable
	}
	if slices.Contains(site.scene.broken, "reaching "+c.Say) {
		return nil, effect.ErrNotBegun
	}
	if _, err := w.Write(ctx, cluster.Write{Ref: cluster.Ref{Name: c.Say}}); err != nil {
		return nil, err
	}
	if slices.Contains(site.scene.broken, c.Say) {
		return step.Outputs{"said": c.Say}, errors.New("it is broken")
	}
	return step.Outputs{"said": c.Say}, nil
}

// told returns a request's Send, which also tells in the story what that did.
func (s *scene) told(r txntest.Request) func() error {
	send := r.Send
	if r.Journal {
		return send
	}
	return func() error {
		name := strings.ToLower(r.Object.Kind) + "/" + r.Object.Name
		before, _ := s.cluster.State()[name].(map[string]any)
		err := send()
		after, _ := s.cluster.State()[name].(map[string]any)
		s.mu.Lock()
		defer s.mu.Unlock()
		if err == nil {
			s.story = append(s.story, r.Object.Name+tell(r.Object, before, after))
		}
		return err
	}
}

func tell(object cluster.Ref, before, after map[string]any) (text string) {
	switch {
	case object.Kind == "":
		return ""
	case before == nil:
		return " created"
	case after == nil:
		return " deleted"
	}
	for _, f := range change.Diff(before, after) {
		if name := f.Path[len(f.Path)-1].Name; f.After == nil {
			text += " -" + name
		} else {
			text += fmt.Sprintf(" %s=%v", name, f.After)
		}
	}
	return text
}

// wantStory compares what has been done since it was last called.
func (s *scene) wantStory(want string) {
	s.Helper()
	if got := strings.Join(s.story, "; "); got != strings.Join(strings.Fields(want), " ") {
		s.Errorf("what was done is\n%s\nwant\n%s", got, want)
	}
	s.story = nil
}
