package schedule

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func taints(text string) []corev1.Taint { return newNode("n", "", strings.Fields(text)...).Spec.Taints }

func TestUntolerated(t *testing.T) {
	all := taints("k=v:NoSchedule k=v:NoExecute j:NoSchedule p:PreferNoSchedule")
	for _, tc := range []struct {
		toleration string
		effects    []corev1.TaintEffect
		want       string
	}{
		{"{key: k, value: v}", nil, "j:NoSchedule"},
		{"{key: k, value: w}", nil, "k=v:NoSchedule k=v:NoExecute j:NoSchedule"},
		{"{operator: Exists}", nil, ""},
		{"{operator: Exists, effect: NoSchedule}", nil, "k=v:NoExecute"},
		{"{key: k, operator: Gt, value: '1'}", []corev1.TaintEffect{corev1.TaintEffectNoExecute}, "k=v:NoExecute"},
		{"", []corev1.TaintEffect{corev1.TaintEffectPreferNoSchedule}, "p:PreferNoSchedule"},
	} {
		var got []string
		for _, taint := range Untolerated(newPod("p", "", "tolerations: ["+tc.toleration+"]").Spec.Tolerations, all, tc.effects...) {
			got = append(got, taint.ToString())
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("%s leaves %v, want %q", tc.toleration, got, tc.want)
		}
	}
}

func TestEviction(t *testing.T) {
	for _, tc := range []struct {
		name, tolerations, taints string
		evicted                   bool
		after                     time.Duration
	}{
		{"NoSchedule evicts nothing", "", "k:NoSchedule", false, 0},
		{"untolerated", "{key: k, tolerationSeconds: 60}", "k:NoExecute j:NoExecute", true, 0},
		{"tolerated for good", "{key: k}", "k:NoExecute", false, 0},
		{"the shortest stay", "{key: i}, {key: k, tolerationSeconds: 60}, {key: j, tolerationSeconds: 5}", "i:NoExecute k:NoExecute j:NoExecute", true, 5 * time.Second},
		{"the first match counts", "{key: k, tolerationSeconds: 60}, {operator: Exists}", "k:NoExecute", true, time.Minute},
		{"a later match does not", "{operator: Exists}, {key: k, tolerationSeconds: 60}", "k:NoExecute", false, 0},
		{"a negative stay is none", "{key: k, tolerationSeconds: -1}", "k:NoExecute", true, 0},
	} {
		evicted, after := Eviction(newPod("p", "", "tolerations: ["+tc.tolerations+"]"), taints(tc.taints))
		if evicted != tc.evicted || after != tc.after {
			t.Errorf("%s: got %v after %v", tc.name, evicted, after)
		}
	}
}

func TestDaemonOn(t *testing.T) {
	for _, tc := range []struct {
		spec, taints       string
		shouldRun, mayStay bool
	}{
		{"", "", true, true},
		{"nodeSelector: {k: v}", "", false, false},
		{"nodeName: other", "", false, false},
		{"", "k:NoSchedule", false, true},
		{"", "k:NoExecute", false, false},
		{"tolerations: [{key: k}]", "k:NoExecute", true, true},
		{"", "node.kubernetes.io/unschedulable:NoSchedule node.kubernetes.io/not-ready:NoExecute", true, true},
		{"", "node.kubernetes.io/network-unavailable:NoSchedule", false, true},
		{"hostNetwork: true", "node.kubernetes.io/network-unavailable:NoSchedule", true, true},
	} {
		shouldRun, mayStay := DaemonOn(decode[corev1.PodSpec](tc.spec), newNode("n", "", strings.Fields(tc.taints)...))
		if shouldRun != tc.shouldRun || mayStay != tc.mayStay {
			t.Errorf("{%s} on %q: got %v, %v", tc.spec, tc.taints, shouldRun, mayStay)
		}
	}
}

func TestDaemonTolerationsOutlastTheTemplates(t *testing.T) {
	template := newPod("p", "", "tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 5}]")
	pod, notReady := &corev1.Pod{Spec: corev1.PodSpec{Tolerations: DaemonTolerations(&template.Spec)}}, taints("node.kubernetes.io/not-ready:NoExecute")
	if evicted, _ := Eviction(pod, notReady); evicted {
		t.Error("the pod is evicted")
	}
	if evicted, _ := Eviction(template, notReady); !evicted {
		t.Error("the template was changed")
	}
}
