package journal

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/workload"
)

// redact returns the record as anybody may see it, and whether that is less
// than the whole. It leaves the original untouched. Who ran which runbook on which
// cluster is never masked, or declaring one's name a secret would hide it.
func (s *Secrets) redact(record Record) (Record, bool) {
	r := &redactor{secrets: s}
	r.all(&record.Name, &record.Reason)
	record.Start = edited(record.Start, r.start)
	record.Plan = edited(record.Plan, r.plan)
	record.Step = edited(record.Step, r.step)
	record.Action = edited(record.Action, r.action)
	record.Care = edited(record.Care, func(c *Care) { c.Drained, c.Lingering = each(c.Drained, r.inPlace), each(c.Lingering, r.ref) })
	record.Assertion = edited(record.Assertion, r.assertion)
	record.End = edited(record.End, r.end)
	record.Actor = edited(record.Actor, func(a *Actor) { r.inPlace(&a.Reason) })
	record.Review = edited(record.Review, r.review)
	record.Question = edited(record.Question, func(q *Question) { r.inPlace(&q.Message) })
	record.Intervention = edited(record.Intervention, func(i *Intervention) { r.inPlace(&i.Reason) })
	record.Signoff = edited(record.Signoff, r.signoff)
	record.Findings = each(record.Findings, r.finding)
	record.Changes = each(record.Changes, r.change)
	record.Evictions = each(record.Evictions, r.eviction)
	record.Baselines = each(record.Baselines, func(b *Baseline) {
		// A template's placement may come from Helm values that no step set.
		r.redacted = r.redacted || b.Placement != nil
		b.Placement = nil
		r.ref(&b.Workload)
		if s.Any() {
			b.Pods = each(b.Pods, func(p *workload.Pod) { r.all(&p.Name, &p.Node) })
		}
	})
	return record, r.redacted
}

func edited[T any](original *T, edit func(*T)) *T {
	if original == nil {
		return nil
	}
	clone := *original
	edit(&clone)
	return &clone
}

func each[T any](originals []T, edit func(*T)) []T {
	clones := append(originals[:0:0], originals...)
	for i := range clones {
		edit(&clones[i])
	}
	return clones
}

type redactor struct {
	secrets  *Secrets
	redacted bool
}

func (r *redactor) text(text string) string {
	masked := r.secrets.Mask(text)
	r.redacted = r.redacted || masked != text
	return masked
}

func (r *redactor) inPlace(text *string) { *text = r.text(*text) }

func (r *redactor) all(texts ...*string) {
	for _, text := range texts {
		r.inPlace(text)
	}
}

func (r *redactor) hide(value any) any {
	if value == nil {
		return nil
	}
	r.redacted = true
	return Masked
}

func (r *redactor) value(value any) any {
	switch value := value.(type) {
	case nil, bool:
		return value
	case string:
		return r.text(value)
	case []any:
		return each(value, func(inner *any) { *inner = r.value(*inner) })
	case map[string]any:
		clone := make(map[string]any, len(value))
		for key, inner := range value {
			if key == corev1.LastAppliedConfigAnnotation || value["kind"] == cluster.Secrets.Kind && isData(key) {
				clone[key] = r.hide(inner)
			} else {
				clone[r.text(key)] = r.value(inner)
			}
		}
		return clone
	}
	if text := fmt.Sprint(value); r.text(text) != text {
		return Masked
	}
	return value
}

func isData(key string) bool { return key == "data" || key == "stringData" }

func (r *redactor) values(values map[string]any) map[string]any {
	if values == nil {
		return nil
	}
	return r.value(values).(map[string]any)
}

func (r *redactor) ref(ref *cluster.Ref) { r.all(&ref.Namespace, &ref.Name) }

func (r *redactor) eviction(e *Eviction) { r.all(&e.Namespace, &e.Pod, &e.Node, &e.Workload) }

func (r *redactor) move(m *Move) {
	r.ref(&m.Workload)
	m.From, m.To = each(m.From, r.inPlace), each(m.To, r.inPlace)
}

func (r *redactor) field(object cluster.Ref, f *change.Field) {
	mask := r.value
	if f.Path[len(f.Path)-1].Name == corev1.LastAppliedConfigAnnotation || object.Resource == cluster.Secrets && isData(f.Path[0].Name) {
		mask = r.hide
	}
	f.Before, f.After = mask(f.Before), mask(f.After)
	if r.secrets.Any() {
		f.Path = each(f.Path, func(s *change.Segment) { r.inPlace(&s.Name) })
	}
}

func (r *redactor) change(c *Change) {
	c.Fields = each(c.Fields, func(f *change.Field) {
		r.field(c.Object, f)
		if c.Op != Upgrade || f.Path.InList() {
			return
		}
		// The value that an upgrade replaces is one that no step set.
		if c.Undo {
			f.After = r.hide(f.After)
		} else {
			f.Before = r.hide(f.Before)
		}
	})
	r.ref(&c.Object)
	r.all(&c.Generated, &c.Irreversible)
	c.Managers = edited(c.Managers, func(o *change.Ownership) {
		// The keys of list entries are values, and any may be secret.
		o.Entries = each(o.Entries, func(entry *metav1.ManagedFieldsEntry) {
			r.all(&entry.Manager, &entry.APIVersion, &entry.FieldsType, &entry.Subresource)
			entry.FieldsV1, r.redacted = nil, true
		})
	})
	c.Dependents, c.Steers = each(c.Dependents, r.ref), each(c.Steers, r.ref)
	c.Objects = each(c.Objects, func(o *Rendered) {
		r.ref(&o.Object)
		r.inPlace(&o.Irreversible)
		o.Paths = each(o.Paths, r.inPlace)
		o.Foreign = each(o.Foreign, r.inPlace)
	})
	c.Release = edited(c.Release, func(release *Release) { r.inPlace(&release.Chart) })
}

func (r *redactor) start(s *Start) {
	params, sources := map[string]any{}, map[string]string{}
	for name, value := range s.Params {
		params[name] = r.value(value)
		if r.secrets.isParam(name) {
			params[name] = r.hide(value)
		}
	}
	for name, source := range s.Sources {
		sources[name] = r.text(source)
	}
	s.Params, s.Sources = params, sources
	r.all(&s.Description, &s.Namespace, &s.Ticket)
}

func (r *redactor) step(s *Step) {
	r.all(&s.Name, &s.Message)
	r.redacted = r.redacted || s.Outputs != nil
	s.Outputs = nil
}

func (r *redactor) action(a *Action) {
	r.all(&a.What, &a.Message)
	r.ref(&a.Object)
	a.Spec = r.values(a.Spec)
	r.redacted = r.redacted || a.Outputs != nil
	a.Outputs = nil
}

func (r *redactor) barrier(b *Barrier) { r.inPlace(&b.Name) }

func (r *redactor) assertion(a *Assertion) {
	r.inPlace(&a.That)
	a.Saw = each(a.Saw, func(o *Observation) { r.all(&o.Of, &o.Name, &o.Value) })
}

func (r *redactor) finding(f *Finding) {
	r.ref(&f.Object)
	r.all(&f.Cause, &f.Remedy)
	f.Nodes = each(f.Nodes, r.inPlace)
}

func (r *redactor) plan(p *Plan) {
	p.Approved, p.ApprovedActions = each(p.Approved, r.change), each(p.ApprovedActions, r.action)
	p.Barriers = each(p.Barriers, r.barrier)
	p.Findings = each(p.Findings, r.finding)
	p.Moves, p.Evictions, p.NodeSets = each(p.Moves, r.move), each(p.Evictions, r.eviction), maps.Clone(p.NodeSets)
	for key, nodes := range p.NodeSets {
		p.NodeSets[key] = each(nodes, r.inPlace)
	}
	p.Missing = each(p.Missing, func(a *cluster.Access) { r.all(&a.Namespace, &a.Name) })
	p.Assumed, p.Unchecked, p.Warnings = each(p.Assumed, r.inPlace), each(p.Unchecked, r.inPlace), each(p.Warnings, r.inPlace)
	p.Rollback = edited(p.Rollback, func(f *RollbackForecast) { f.Notes = each(f.Notes, r.inPlace) })
}

func (r *redactor) signoff(s *Signoff) { r.inPlace(&s.Reason) }

func (r *redactor) review(v *Review) {
	v.Signoffs, v.Plan = each(v.Signoffs, r.signoff), edited(v.Plan, r.plan)
	v.Steps, v.Changes, v.Actions = each(v.Steps, r.step), each(v.Changes, r.change), each(v.Actions, r.action)
}

func (r *redactor) end(e *End) {
	r.inPlace(&e.Reason)
	e.StoppedAt = edited(e.StoppedAt, r.barrier)
	e.Outputs, e.Moves = r.values(e.Outputs), each(e.Moves, r.move)
	e.Remaining = each(e.Remaining, func(l *Leftover) {
		l.Field = edited(l.Field, func(f *change.Field) { r.field(l.Object, f) })
		r.ref(&l.Object)
		r.all(&l.Reason, &l.Remedy)
	})
}
