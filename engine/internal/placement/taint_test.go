package placement_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/schedule"
)

type spelt interface{ Parse(string) error }

func parsed[T any, P interface {
	*T
	spelt
}](t *testing.T, text string) (value T) {
	t.Helper()
	if err := P(&value).Parse(text); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestSpellings(t *testing.T) {
	for _, c := range []struct {
		into       spelt
		text, want string
	}{
		{&placement.Taint{}, "a.io/k=v:NoExecute", `{key:a.io/k,value:v,effect:NoExecute}`},
		{&placement.Taint{}, "k=:NoSchedule", `{key:k,effect:NoSchedule}`},
		{&placement.Taint{}, " k:PreferNoSchedule ", `{key:k,effect:PreferNoSchedule}`},
		{&placement.TaintPattern{}, "k-", `{key:k}`},
		{&placement.TaintPattern{}, "k:NoSchedule- ", `{key:k,effect:NoSchedule}`},
		{&placement.TaintPattern{}, "k=:NoSchedule", `{key:k,value:,effect:NoSchedule}`},
		{&placement.Toleration{}, "k", `{key:k,operator:Exists}`},
		{&placement.Toleration{}, "k=v:NoExecute", `{key:k,operator:Equal,value:v,effect:NoExecute}`},
		{&placement.Labels{}, "a=1, b = 010,c,d=,a=1,", `{a:1,b:010,c:,d:}`},
	} {
		err := c.into.Parse(c.text)
		if got := strings.ReplaceAll(change.Show(c.into), `"`, ""); err != nil || got != c.want {
			t.Errorf("%T %q: got %s, %v; want %s", c.into, c.text, got, err, c.want)
		}
	}
}

func TestMisspellings(t *testing.T) {
	for _, c := range []struct {
		into       spelt
		text, want string
	}{
		{&placement.Taint{}, "k=v", "has no effect"},
		{&placement.Taint{}, "k:noschedule", `did you mean "NoSchedule"?`},
		{&placement.Taint{}, "k:NoSchedule-", "put it under remove"},
		{&placement.Taint{}, "=v:NoSchedule", "not a valid taint key"},
		{&placement.Taint{}, "k=a=b:NoSchedule", "not a valid value"},
		{&placement.TaintPattern{}, "-", "not a valid taint key"},
		{&placement.Toleration{}, "", "not a valid toleration key"},
		{&placement.Labels{}, "a=1,a=2", "keep one"},
		{&placement.Labels{}, "a: 1", "not a valid label key"},
		{&placement.Selector{}, " ", "would pick everything"},
		{&placement.Selector{}, "a in b", "not a label selector"},
	} {
		if err := c.into.Parse(c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%T %q: got %v; want %q", c.into, c.text, err, c.want)
		}
	}
}

func TestATolerationThatWouldBreakPodsIsRefused(t *testing.T) {
	for want, toleration := range map[string]placement.Toleration{
		`did you mean "Exists"?`:  {Key: "k", Operator: "exists"},
		"Exists and a value":      {Key: "k", Operator: "Exists", Value: "v"},
		"has no key":              {Effect: "NoSchedule"},
		"needs effect: NoExecute": {Key: "k", TolerationSeconds: new(int64(5))},
		"unknown effect":          {Operator: "Exists", Effect: "Never"},
	} {
		if err := toleration.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v; want %q", toleration, err, want)
		}
	}
}

func TestWhatIsLeftOutMatchesEverything(t *testing.T) {
	for _, c := range []struct {
		toleration placement.Toleration
		taint      string
		want       bool
	}{
		{parsed[placement.Toleration](t, "k=v"), "k=v:NoExecute", true},
		{parsed[placement.Toleration](t, "k=v"), "k=v:NoSchedule", true},
		{parsed[placement.Toleration](t, "k:NoSchedule"), "k=w:NoSchedule", true},
		{parsed[placement.Toleration](t, "k:NoSchedule"), "k:NoExecute", false},
		{placement.Toleration{Operator: "Exists"}, "other=w:NoExecute", true},
		{placement.Toleration{Key: "k", Value: "v"}, "k=v:NoExecute", true},
		{placement.Toleration{Key: "k", Value: "v"}, "k=w:NoExecute", false},
	} {
		got := schedule.Tolerates([]corev1.Toleration{corev1.Toleration(c.toleration)}, parsed[placement.Taint](t, c.taint).Core())
		if err := c.toleration.Validate(); err != nil || got != c.want {
			t.Errorf("%+v tolerates %s: got %v, %v", c.toleration, c.taint, got, err)
		}
	}
	taint := parsed[placement.Taint](t, "k=v:NoSchedule").Core()
	for pattern, want := range map[string]bool{"k": true, "k=v": true, "k:NoSchedule-": true, "k=": false, "k:NoExecute": false, "j": false} {
		if got := parsed[placement.TaintPattern](t, pattern).Matches(taint); got != want {
			t.Errorf("%s matches %s: got %v", pattern, taint.ToString(), got)
		}
	}
}

func FuzzTaint(f *testing.F) {
	for _, seed := range []string{"k=v:NoSchedule", "a.io/k=:NoExecute", "k:PreferNoSchedule", "k-", "k=v:NoSchedule-", "=:", "k=a=b:c:d", " "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var taint placement.Taint
		if taint.Parse(text) != nil {
			return
		}
		if again := parsed[placement.Taint](t, taint.String()); again != taint {
			t.Errorf("%+v is written %s, which reads as %+v", taint, taint, again)
		}
		if !parsed[placement.TaintPattern](t, text+"-").Matches(taint.Core()) {
			t.Errorf("%q- does not remove the taint", text)
		}
		toleration := parsed[placement.Toleration](t, text)
		if toleration != taint.Toleration() || toleration.Validate() != nil || !schedule.Tolerates([]corev1.Toleration{corev1.Toleration(toleration)}, taint.Core()) {
			t.Errorf("%+v is not the toleration of %s", toleration, taint)
		}
	})
}
