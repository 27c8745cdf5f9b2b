package model

import (
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
)

// A Report is what the models have to say: the harm that they foresee, what they
// have assumed, and what they could not check.
type Report struct {
	// Step is the key of the step that is being played.
	Step string

	doubts   *Doubts
	findings []journal.Finding
	found    map[findingKey]bool
	// provisional holds the groups whose pods have no node yet, at no cost so far.
	// Their finding is withdrawn if a later step finds them one.
	provisional       map[cluster.Key]bool
	mayEvict          []journal.Eviction
	assumptions, gaps []string
	failure           error
}

type findingKey struct {
	kind   journal.FindingKind
	step   string
	object cluster.Key
}

func newReport(doubts *Doubts) *Report {
	return &Report{doubts: doubts, found: map[findingKey]bool{}, provisional: map[cluster.Key]bool{}}
}

// Find reports a harm, once for a step and an object. One that rests on a doubt
// is only something that could not be checked.
func (r *Report) Find(kind journal.FindingKind, object cluster.Ref, cause, remedy string, nodes ...string) {
	key := findingKey{kind, r.Step, object.Key()}
	if r.found[key] {
		return
	}
	r.found[key] = true
	if why := r.doubts.doubtful[object.UID]; why != "" && kind.Blocks() && kind != journal.Unmanaged {
		r.Unchecked(fmt.Sprintf("%s in step %s: %s; but %s", object, r.Step, cause, why))
		return
	}
	if store.Imagined(object.UID) {
		object.UID = ""
	}
	r.findings = append(r.findings, journal.Finding{Kind: kind, Step: r.Step, Object: object, Cause: cause, Remedy: remedy, Nodes: nodes})
}

// noteCost says whether a group's pending pods have cost anything. A cost stays.
func (r *Report) noteCost(key cluster.Key, c cost) {
	if _, noted := r.provisional[key]; !noted || c == harmful {
		r.provisional[key] = c == harmless
	}
}

type cost int

const (
	harmless cost = iota
	harmful
)

// withdraw takes back the findings about a group's pending pods, if they cost nothing.
func (r *Report) withdraw(key cluster.Key) {
	if r.provisional[key] {
		r.findings = slices.DeleteFunc(r.findings, func(f journal.Finding) bool { return f.Kind.Blocks() && f.Object.Key() == key })
	}
	delete(r.provisional, key)
}

// Assume notes a sentence that the plan rests on.
func (r *Report) Assume(assumption string) {
	if !slices.Contains(r.assumptions, assumption) {
		r.assumptions = append(r.assumptions, assumption)
	}
}

// Unchecked notes something that could not be checked, and why.
func (r *Report) Unchecked(what string) {
	if !slices.Contains(r.gaps, what) {
		r.gaps = append(r.gaps, what)
	}
}

// Findings returns those since the last Take.
func (r *Report) Findings() []journal.Finding { return r.findings }

// Gaps returns all that could not be checked.
func (r *Report) Gaps() []string { return r.gaps }

// Err returns the first read that failed for no reason that will last.
func (r *Report) Err() error { return r.failure }

// tolerate reports whether a read worked, and else notes what a model does without.
func (r *Report) tolerate(err error, without string) bool {
	_, notServed := errors.AsType[*cluster.NotServedError](err)
	switch {
	case err == nil:
		return true
	case notServed:
	case apierrors.IsForbidden(err):
		r.Unchecked(without + " (reading that is forbidden)")
	case errors.Is(err, cluster.ErrUnknowable):
		r.Unchecked(without + " (the snapshot does not have that)")
	case r.failure == nil:
		r.failure = err
	}
	return false
}

// Take returns what has been foreseen since it was last called.
func (r *Report) Take() journal.Plan {
	plan := journal.Plan{Findings: r.findings, Evictions: r.mayEvict, Assumed: slices.Clone(r.assumptions)}
	r.findings, r.mayEvict = nil, nil
	clear(r.provisional)
	clear(r.found)
	return plan
}
