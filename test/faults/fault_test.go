package faults_test

import (
	"math"
	"math/rand/v2"
	"net/http"
	"strings"

	"github.com/runbook/runbook/test/proxy"
)

// A kind is one sort of thing that goes wrong.
type kind struct {
	name string
	// passing is set if a run must succeed in spite of it.
	passing bool
	// early is set if only a fault that is armed from the start is sure to fire.
	early bool
	// fits leaves out the scenarios in which it cannot fire.
	fits func(scenario) bool
	// draw picks one variation, and sets the fault's hooks.
	draw func(*fault, *trial, *rand.Rand)
}

// A fault is one occurrence of a kind. Once it is armed, its hooks are called, one
// at a time; they set fired when they have acted.
type fault struct {
	*kind
	// at is the attempt to write a target that arms it, or 0 for the start.
	at        int
	variation string
	fired     bool
	proxy.Hooks
	admit func(*admission) verdict
}

const forever = math.MaxInt

var kinds = []kind{
	{name: "429", passing: true, draw: answering(proxy.Throttle(1))},
	{name: "500", passing: true, draw: answering(proxy.Status(http.StatusInternalServerError))},
	{name: "503", passing: true, draw: answering(proxy.Status(http.StatusServiceUnavailable))},
	{name: "conflict", passing: true, draw: conflict},
	{name: "lost reply", passing: true, draw: loseReply},
	{name: "broken watch", passing: true, early: true, draw: breakWatches, fits: func(s scenario) bool { return s.waits }},
	{name: "410 in a list", passing: true, early: true, draw: expireLists},
	{name: "rotated token", passing: true, draw: rotateToken},
	{name: "webhook refuses", draw: refuseWrites},
	{name: "webhook alters", draw: alterWrites},
	{name: "target deleted", draw: removeTarget(false), fits: hasRemovableTarget},
	{name: "target recreated", draw: removeTarget(true), fits: hasRemovableTarget},
	{name: "journal unwritable", draw: blockJournal},
	{name: "API server restart", draw: restartServer},
}

func oneOf[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

// burst lets skip of the matching requests pass, and answers the next count itself.
func (f *fault) burst(skip, count int, match func(*proxy.Request) bool, answer proxy.Fault) func(*proxy.Request) proxy.Fault {
	return func(r *proxy.Request) proxy.Fault {
		if !match(r) {
			return nil
		}
		skip--
		if skip >= 0 || count == 0 {
			return nil
		}
		f.fired, count = true, count-1
		return answer
	}
}

func answering(answer proxy.Fault) func(*fault, *trial, *rand.Rand) {
	return func(f *fault, _ *trial, dice *rand.Rand) {
		// The first request is spared: a cluster that fails it is rightly given up at once.
		match := func(r *proxy.Request) bool { return r.Path != "/version" }
		skip := dice.IntN(3)
		if f.at == 0 {
			skip = dice.IntN(20)
		}
		f.variation = oneOf(dice, "any request", "writes")
		if f.variation == "writes" {
			match, skip = func(r *proxy.Request) bool { return writesTarget(r) || writesJournal(r) }, skip%2
		}
		f.Before = f.burst(skip, 1+dice.IntN(3), match, answer)
	}
}

func conflict(f *fault, _ *trial, dice *rand.Rand) {
	f.Before = f.burst(0, 1+dice.IntN(5), writesTarget, proxy.Status(http.StatusConflict))
}

func loseReply(f *fault, _ *trial, dice *rand.Rand) {
	match := writesTarget
	f.variation = oneOf(dice, "target", "target", "journal")
	if f.variation == "journal" {
		match = writesJournal
	}
	lose := f.burst(0, 1+dice.IntN(3), match, oneOf(dice, proxy.Drop, proxy.Status(http.StatusGatewayTimeout)))
	f.After = func(r *proxy.Request, code int) proxy.Fault {
		if code >= 300 {
			return nil
		}
		return lose(r)
	}
}

// breakWatches holds new pods back until it has fired, so that there is a watch to break.
func breakWatches(f *fault, tr *trial, dice *rand.Rand) {
	if f.at == 0 {
		holdNewPods(tr.lab)
	}
	left := 1 + dice.IntN(6)
	due := func(r *proxy.Request) bool {
		if r.Verb != "watch" || left == 0 {
			return false
		}
		f.fired, left = true, left-1
		tr.lab.Kubelet.SetRule(nil)
		return true
	}
	f.variation = oneOf(dice, "cut off", "too old")
	if f.variation == "cut off" {
		f.After = func(r *proxy.Request, _ int) proxy.Fault {
			if due(r) {
				return proxy.Drop
			}
			return nil
		}
		return
	}
	f.Before = func(r *proxy.Request) proxy.Fault {
		if due(r) {
			r.Query.Set("resourceVersion", "1") // the API server answers with an error event
		}
		return nil
	}
}

// expireLists makes pages small, and fails every other list at its second page.
func expireLists(f *fault, _ *trial, _ *rand.Rand) {
	expired := map[string]bool{}
	f.Before = func(r *proxy.Request) proxy.Fault {
		if r.Verb != "list" || !r.Query.Has("limit") {
			return nil
		}
		list := r.Path + r.Query.Get("labelSelector") + r.Query.Get("fieldSelector")
		if !r.Query.Has("continue") {
			r.Query.Set("limit", "1")
			return nil
		}
		expired[list] = !expired[list]
		if expired[list] {
			f.fired = true
			return proxy.Status(http.StatusGone)
		}
		return nil
	}
}

// rotateToken replaces the token in its file. The API server would go on accepting
// the old one from its cache, so it is the proxy that refuses it.
func rotateToken(f *fault, tr *trial, _ *rand.Rand) {
	f.Before = func(r *proxy.Request) proxy.Fault {
		if r.Path == "/version" || r.Header.Get("Authorization") != "Bearer "+tr.tokens[0] {
			return nil
		}
		if !f.fired {
			tr.useToken(1)
			f.fired = true
		}
		return proxy.Status(http.StatusUnauthorized)
	}
}

// aim returns which admissions a webhook acts on: one, all of one object, or all.
func (f *fault) aim(dice *rand.Rand) func(*admission) bool {
	reach := oneOf(dice, "once", "one object", "everything")
	f.variation = strings.TrimSpace(f.variation + " " + reach)
	var first object
	return func(a *admission) bool {
		if !f.fired {
			f.fired, first = true, a.object
			return true
		}
		return reach == "everything" || reach == "one object" && a.object == first
	}
}

func refuseWrites(f *fault, _ *trial, dice *rand.Rand) {
	hits := f.aim(dice)
	f.admit = func(a *admission) verdict {
		if hits(a) {
			return refuse
		}
		return admit
	}
}

// alterWrites adds an annotation to a write, or silently takes its changes out.
func alterWrites(f *fault, tr *trial, dice *rand.Rand) {
	how := oneOf(dice, "stamps", "discards", "discards")
	f.variation = how
	hits := f.aim(dice)
	f.admit = func(a *admission) verdict {
		switch {
		case !hits(a):
		case how == "stamps":
			annotations := a.updated.GetAnnotations()
			if annotations == nil {
				annotations = map[string]string{}
			}
			annotations[foreignPrefix+"stamp"] = "seen"
			a.updated.SetAnnotations(annotations)
		default:
			tr.discarded[a.object] = true
			a.updated.SetLabels(a.old.GetLabels())
			a.updated.SetAnnotations(a.old.GetAnnotations())
			a.updated.Object["spec"] = a.old.Object["spec"]
		}
		return admit
	}
}

// hasRemovableTarget leaves out a namespace, which takes seconds to go.
func hasRemovableTarget(s scenario) bool { return s.runbook != "namespace-placement" }

// removeTarget deletes an object just before the program writes it, or just after.
func removeTarget(recreate bool) func(*fault, *trial, *rand.Rand) {
	return func(f *fault, tr *trial, dice *rand.Rand) {
		f.once(dice, func(r *proxy.Request) bool {
			name := objectOf(r.Resource, r.Namespace, r.Name)
			if _, known := tr.start.objects[name]; !known || r.Resource == "namespaces" || r.Verb == "delete" || tr.removed[name] {
				return false
			}
			f.variation += " " + string(name)
			tr.remove(name, recreate)
			return true
		})
	}
}

// once calls act before or after each write to a target, until it reports that it has acted.
func (f *fault) once(dice *rand.Rand, act func(*proxy.Request) bool) {
	hook := func(r *proxy.Request, due bool) proxy.Fault {
		f.fired = f.fired || due && writesTarget(r) && act(r)
		return nil
	}
	when := oneOf(dice, before, after)
	f.variation = string(when)
	f.Before = func(r *proxy.Request) proxy.Fault { return hook(r, when == before) }
	f.After = func(r *proxy.Request, code int) proxy.Fault { return hook(r, when == after && code < 300) }
}

// blockJournal answers as a used-up quota does.
func blockJournal(f *fault, _ *trial, dice *rand.Rand) {
	count := 1
	f.variation = oneOf(dice, "once", "for good", "for good")
	if f.variation == "for good" {
		count = forever
	}
	f.Before = f.burst(0, count, writesJournal, proxy.Status(http.StatusForbidden))
}

func restartServer(f *fault, tr *trial, dice *rand.Rand) {
	f.once(dice, func(*proxy.Request) bool {
		tr.restartServer()
		return true
	})
}
