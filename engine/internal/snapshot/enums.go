package snapshot

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/text"
)

// An enum is the values of a type that the models compare with.
type enum struct {
	values []string
	// open is set if the models can do with other values, which a cluster may have.
	// Only one of these in the wrong case is then refused.
	open bool
}

var enums = map[reflect.Type]*enum{
	reflect.TypeFor[corev1.NodeInclusionPolicy]():           {values: []string{"Honor", "Ignore"}},
	reflect.TypeFor[corev1.NodeSelectorOperator]():          {values: []string{"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"}},
	reflect.TypeFor[corev1.TaintEffect]():                   {values: []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}},
	reflect.TypeFor[corev1.TolerationOperator]():            {values: []string{"Equal", "Exists", "Gt", "Lt"}},
	reflect.TypeFor[corev1.UnsatisfiableConstraintAction](): {values: []string{"DoNotSchedule", "ScheduleAnyway"}},
	reflect.TypeFor[metav1.LabelSelectorOperator]():         {values: []string{"In", "NotIn", "Exists", "DoesNotExist"}},

	reflect.TypeFor[appsv1.DaemonSetUpdateStrategyType]():      {values: []string{"RollingUpdate", "OnDelete"}, open: true},
	reflect.TypeFor[appsv1.DeploymentStrategyType]():           {values: []string{"RollingUpdate", "Recreate"}, open: true},
	reflect.TypeFor[appsv1.PodManagementPolicyType]():          {values: []string{"OrderedReady", "Parallel"}, open: true},
	reflect.TypeFor[appsv1.StatefulSetUpdateStrategyType]():    {values: []string{"RollingUpdate", "OnDelete"}, open: true},
	reflect.TypeFor[corev1.ConditionStatus]():                  {values: []string{"True", "False", "Unknown"}, open: true},
	reflect.TypeFor[corev1.ContainerRestartPolicy]():           {values: []string{"Always"}, open: true},
	reflect.TypeFor[corev1.LimitType]():                        {values: []string{"Container"}, open: true},
	reflect.TypeFor[corev1.NodeConditionType]():                {values: []string{"Ready"}, open: true},
	reflect.TypeFor[corev1.PersistentVolumeAccessMode]():       {values: []string{"ReadWriteOncePod"}, open: true},
	reflect.TypeFor[corev1.PodPhase]():                         {values: []string{"Pending", "Running", "Succeeded", "Failed"}, open: true},
	reflect.TypeFor[corev1.PreemptionPolicy]():                 {values: []string{"PreemptLowerPriority", "Never"}, open: true},
	reflect.TypeFor[corev1.Protocol]():                         {values: []string{"TCP", "UDP", "SCTP"}, open: true},
	reflect.TypeFor[policyv1.UnhealthyPodEvictionPolicyType](): {values: []string{"IfHealthyBudget", "AlwaysAllow"}, open: true},
}

// check returns what is wrong with a value, to follow the name of its field.
func (e *enum) check(value string) error {
	switch {
	case e == nil, slices.Contains(e.values, value):
	case value != "" && !e.open, slices.ContainsFunc(e.values, func(v string) bool { return strings.EqualFold(v, value) }):
		return fmt.Errorf("has the unknown value %q; %s", value, text.Suggest(value, e.values))
	}
	return nil
}

// missing returns what is wrong with leaving a required field empty.
func (e *enum) missing() error {
	if e == nil || e.open {
		return nil
	}
	return fmt.Errorf("is missing; give one of %s", strings.Join(e.values, ", "))
}

// checkEnums is the quick test of a decoded object. It knows no lines, which a
// converter then finds.
func checkEnums(v reflect.Value) error {
	switch v.Kind() {
	case reflect.String:
		return enums[v.Type()].check(v.String())
	case reflect.Pointer:
		return checkEnums(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			if err := checkEnums(v.Index(i)); err != nil {
				return err
			}
		}
	case reflect.Struct:
		for _, f := range fieldsOf(v.Type()) {
			if !f.mayHoldEnum {
				continue
			}
			value := v.FieldByIndex(f.index)
			err := checkEnums(value)
			if f.required && value.Kind() == reflect.String && value.IsZero() {
				err = enums[value.Type()].missing()
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
