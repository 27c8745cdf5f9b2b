// Package placement owns the vocabulary of where pods may run: kubectl's
// spellings of labels, taints and tolerations, and how one placement is added
// to or taken off another. It is pure.
package placement

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/text"
)

var effects = []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}

// Fence keeps new pods off a node while those on it are evicted for a taint.
var Fence = Taint{Key: schedule.FenceKey, Effect: corev1.TaintEffectNoSchedule}

// A Taint is written `key=value:Effect`, `key=:Effect` or `key:Effect`, or by
// its fields.
type Taint struct {
	Key    string             `json:"key" doc:"The taint's key."`
	Value  string             `json:"value,omitempty" doc:"The taint's value, if it has one."`
	Effect corev1.TaintEffect `json:"effect" doc:"NoSchedule, PreferNoSchedule or NoExecute."`
}

// Parse reads kubectl's spelling.
func (t *Taint) Parse(s string) error {
	if strings.HasSuffix(strings.TrimSpace(s), "-") {
		return fmt.Errorf("taint %q ends in \"-\", which removes a taint; put it under remove, or drop the \"-\"", s)
	}
	t.Key, t.Value, _, t.Effect = split(s)
	return t.Validate()
}

// Validate checks the taint as the API server would.
func (t Taint) Validate() error {
	if t.Effect == "" {
		return fmt.Errorf("taint %q has no effect; end it with :NoSchedule, :PreferNoSchedule or :NoExecute", t.Key)
	}
	return validate("taint", t.Key, t.Value, t.Effect)
}

func (t Taint) String() string {
	core := t.Core()
	return core.ToString()
}

// Core returns the taint as Kubernetes has it.
func (t Taint) Core() corev1.Taint { return corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect} }

// Toleration returns the narrowest toleration of the taint.
func (t Taint) Toleration() Toleration {
	if t.Value == "" {
		return Toleration{Key: t.Key, Operator: corev1.TolerationOpExists, Effect: t.Effect}
	}
	return Toleration{Key: t.Key, Operator: corev1.TolerationOpEqual, Value: t.Value, Effect: t.Effect}
}

// A TaintPattern picks taints. It is written like a taint, but may lack the
// effect and the value, and may end in "-".
type TaintPattern struct {
	Key    string             `json:"key" doc:"The key of the taints to pick."`
	Value  *string            `json:"value,omitempty" doc:"Picks only those with this value."`
	Effect corev1.TaintEffect `json:"effect,omitempty" doc:"Picks only those with this effect."`
}

// Parse reads kubectl's spelling.
func (p *TaintPattern) Parse(s string) error {
	key, value, hasValue, effect := split(strings.TrimSuffix(strings.TrimSpace(s), "-"))
	*p = TaintPattern{Key: key, Effect: effect}
	if hasValue {
		p.Value = &value
	}
	return validate("taint", key, value, effect)
}

// Validate checks the key and the effect.
func (p TaintPattern) Validate() error { return validate("taint", p.Key, "", p.Effect) }

// Matches reports whether the taint has all that the pattern gives.
func (p TaintPattern) Matches(t corev1.Taint) bool {
	return t.Key == p.Key && (p.Effect == "" || p.Effect == t.Effect) && (p.Value == nil || *p.Value == t.Value)
}

// A Toleration is written by its fields, or like the taint that it tolerates,
// where no effect stands for every effect and no value for every value.
type Toleration corev1.Toleration

// Parse reads the spelling of a taint.
func (t *Toleration) Parse(s string) error {
	key, value, _, effect := split(s)
	*t = Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
	if value != "" {
		t.Operator, t.Value = corev1.TolerationOpEqual, value
	}
	return validate("toleration", key, value, effect)
}

// Validate checks the toleration as the API server would in a pod. Custom
// resources and annotations take it unchecked, and then break their pods.
func (t Toleration) Validate() error {
	operators := []string{"Equal", "Exists", "Gt", "Lt"}
	exists := t.Operator == corev1.TolerationOpExists
	switch {
	case t.Operator != "" && !slices.Contains(operators, string(t.Operator)):
		return fmt.Errorf("toleration has the unknown operator %q; %s", t.Operator, text.Suggest(string(t.Operator), operators))
	case exists && t.Value != "":
		return fmt.Errorf("toleration of %q has operator Exists and a value; drop one of them", t.Key)
	case t.Key == "" && !exists:
		return fmt.Errorf("toleration has no key; give one, or set operator: Exists to tolerate every taint")
	case t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute:
		return fmt.Errorf("toleration of %q has tolerationSeconds; that needs effect: NoExecute", t.Key)
	case t.Key == "":
		return validateEffect("toleration", t.Effect)
	}
	return validate("toleration", t.Key, t.Value, t.Effect)
}

func split(s string) (key, value string, hasValue bool, effect corev1.TaintEffect) {
	pair, effectText, _ := strings.Cut(strings.TrimSpace(s), ":")
	key, value, hasValue = strings.Cut(pair, "=")
	return key, value, hasValue, corev1.TaintEffect(effectText)
}

func validate(what, key, value string, effect corev1.TaintEffect) error {
	if err := validatePair(what, key, value); err != nil {
		return err
	}
	return validateEffect(what, effect)
}

func validateEffect(what string, effect corev1.TaintEffect) error {
	if effect != "" && !slices.Contains(effects, string(effect)) {
		return fmt.Errorf("%s has the unknown effect %q; %s", what, effect, text.Suggest(string(effect), effects))
	}
	return nil
}

func validatePair(what, key, value string) error {
	if len(validation.IsQualifiedName(key)) > 0 {
		return fmt.Errorf("%q is not a valid %s key; use up to 63 letters, digits, '-', '_' or '.', after an optional prefix such as example.com/", key, what)
	}
	if len(validation.IsValidLabelValue(value)) > 0 {
		return fmt.Errorf("%q is not a valid value for %s %s; use up to 63 letters, digits, '-', '_' or '.', starting and ending with a letter or digit", value, what, key)
	}
	return nil
}
