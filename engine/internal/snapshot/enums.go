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

	reflect.TypeFor[appsv1.DaemonSetUpdateStrategyType]():      {[]string{"RollingUpdate", "OnDelete"}, true},
	reflect.TypeFor[appsv1.DeploymentStrategyType]():           {[]string{"RollingUpdate", "Recreate"}, true},
	reflect.TypeFor[appsv1.PodManagementPolicyType]():          {[]string{"OrderedReady", "Parallel"}, true},
	reflect.TypeFor[appsv1.StatefulSetUpdateStrategyType]():    {[]string{"RollingUpdate", "OnDelete"}, true},
	reflect.TypeFor[corev1.ConditionStatus]():                  {[]string{"True", "False", "Unknown"}, true},
	reflect.TypeFor[corev1.ContainerRestartPolicy]():           {[]string{"Always"}, true},
	reflect.TypeFor[corev1.LimitType]():                        {[]string{"Container"}, true},
	reflect.TypeFor[corev1.NodeConditionType]():                {[]string{"Ready"}, true},
	reflect.TypeFor[corev1.PersistentVolumeAccessMode]():       {[]string{"ReadWriteOncePod"}, true},
	reflect.TypeFor[corev1.PodPhase]():                         {[]string{"Pending", "Running", "Succeeded", "Failed"}, true},
	reflect.TypeFor[corev1.PreemptionPolicy]():                 {[]string{"PreemptLowerPriority", "Never"}, true},
	reflect.TypeFor[corev1.Protocol]():                         {[]string{"TCP", "UDP", "SCTP"}, true},
	reflect.TypeFor[policyv1.UnhealthyPodEvictionPolicyType](): {[]string{"IfHealthyBudget", "AlwaysAllow"}, true},
}

// check returns what is wrong with a value, to follow the name of its field.
func (e *enum) check(value string, required bool) error {
	switch {
	case e == nil, slices.Contains(e.values, value):
	case value == "" && required && !e.open:
		return fmt.Errorf("is missing; give one of %s", strings.Join(e.values, ", "))
	case value != "" && !e.open, slices.ContainsFunc(e.values, func(v string) bool { return strings.EqualFold(v, value) }):
		return fmt.Errorf("has the unknown value %q; %s", value, text.Suggest(value, e.values))
	}
	return nil
}

// checkEnums is the quick test of a decoded object. It knows no lines, which a
// converter then finds.
func checkEnums(v reflect.Value, required bool) error {
	switch v.Kind() {
	case reflect.String:
		return enums[v.Type()].check(v.String(), required)
	case reflect.Pointer:
		return checkEnums(v.Elem(), false)
	case reflect.Slice:
		for i := range v.Len() {
			if err := checkEnums(v.Index(i), false); err != nil {
				return err
			}
		}
	case reflect.Struct:
		for _, f := range fieldsOf(v.Type()) {
			if f.mayHoldEnum {
				if err := checkEnums(v.FieldByIndex(f.index), f.required); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
