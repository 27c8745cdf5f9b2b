package lab

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"reflect"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// NodeSelectorAnnotation gives an OpenShift namespace's new pods a node selector.
const NodeSelectorAnnotation = "openshift.io/node-selector"

type schedulerSpec struct {
	DefaultNodeSelector string `json:"defaultNodeSelector,omitempty"`
	MastersSchedulable  bool   `json:"mastersSchedulable,omitempty"`
}

type machineConfigPoolSpec struct {
	NodeSelector          *metav1.LabelSelector `json:"nodeSelector,omitempty"`
	MachineConfigSelector *metav1.LabelSelector `json:"machineConfigSelector,omitempty"`
	Paused                bool                  `json:"paused,omitempty"`
}

var (
	schedulers = definition{
		group: "config.openshift.io", kind: "Scheduler", plural: "schedulers", clusterScoped: true,
		versions: []version{{name: "v1", spec: reflect.TypeFor[schedulerSpec]()}},
	}
	machineConfigPools = definition{
		group: "machineconfiguration.openshift.io", kind: "MachineConfigPool", plural: "machineconfigpools", clusterScoped: true,
		file:     "0000_80_machine-config_01_machineconfigpools.crd.yaml",
		versions: []version{{name: "v1", spec: reflect.TypeFor[machineConfigPoolSpec]()}},
	}
)

const openShiftObjects = `
{apiVersion: config.openshift.io/v1, kind: Scheduler, metadata: {name: cluster}, spec: {mastersSchedulable: false}}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: master}
spec: {nodeSelector: {matchLabels: {node-role.kubernetes.io/master: ""}}}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: worker}
spec: {nodeSelector: {matchLabels: {node-role.kubernetes.io/worker: ""}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: openshift-node-selector}
webhooks:
  - name: node-selector.lab.runbook.test
    clientConfig: {url: %q, caBundle: %q}
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
`

// OpenShift is [Lab.StartOpenShift] for a test.
func (l *Lab) OpenShift(t testing.TB) {
	t.Helper()
	must(t, l.StartOpenShift(t.Context()))
}

// StartOpenShift adds the Scheduler "cluster" and the MachineConfigPools
// "master" and "worker", which nothing acts on. A webhook in this process
// stands in for OpenShift's admission plugin: a new pod gets its namespace's
// [NodeSelectorAnnotation], or else the Scheduler's defaultNodeSelector.
func (l *Lab) StartOpenShift(ctx context.Context) error {
	if l.openShift {
		return nil
	}
	if err := errors.Join(l.installCRDs(ctx, "", schedulers), l.installCRDs(ctx, "openshift", machineConfigPools)); err != nil {
		return err
	}
	cert, err := tls.LoadX509KeyPair(l.plane.sandbox.path("server.crt"), l.plane.sandbox.path("server.key"))
	if err != nil {
		return err
	}
	webhook := &nodeSelectorWebhook{client: l.own}
	server := httptest.NewUnstartedServer(webhook)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{cert}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // the API server drops spare connections mid-handshake
	server.StartTLS()
	l.openShift = true
	l.onReset(func() { server.Close(); l.openShift = false })

	if err := l.ApplyYAML(ctx, fmt.Sprintf(openShiftObjects, server.URL, base64.StdEncoding.EncodeToString(l.plane.authority.pem))); err != nil {
		return err
	}
	probe := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "probe", Image: "probe"}}},
	}
	return poll(ctx, patience, func(ctx context.Context) error {
		_, err := l.own.typed.CoreV1().Pods(metav1.NamespaceSystem).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if !webhook.called.Load() {
			return errors.Join(errors.New("the API server does not call the node selector webhook"), err)
		}
		return nil
	})
}

type nodeSelectorWebhook struct {
	client clients
	called atomic.Bool
}

func (h *nodeSelectorWebhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.called.Store(true)
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "not an admission review", http.StatusBadRequest)
		return
	}
	patch, err := h.admit(r.Context(), review.Request)
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: err == nil}
	if err != nil {
		review.Response.Result = &metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: err.Error()}
	} else if patch != nil {
		review.Response.Patch, review.Response.PatchType = patch, new(admissionv1.PatchTypeJSONPatch)
	}
	review.Request = nil
	_ = json.NewEncoder(w).Encode(review) // the API server reports a broken reply
}

func (h *nodeSelectorWebhook) admit(ctx context.Context, request *admissionv1.AdmissionRequest) (patch []byte, err error) {
	text, err := h.selectorOf(ctx, request.Namespace)
	if err != nil || text == "" {
		return nil, err
	}
	selector, err := labels.ConvertSelectorToLabelsMap(text)
	if err != nil {
		return nil, err
	}
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return nil, err
	}
	if labels.Conflicts(selector, pod.Spec.NodeSelector) {
		return nil, fmt.Errorf("the pod's node selector conflicts with its namespace's, %s", text)
	}
	return json.Marshal([]tree{{"op": "add", "path": "/spec/nodeSelector", "value": labels.Merge(selector, pod.Spec.NodeSelector)}})
}

// selectorOf lets even an empty annotation win over the cluster's default.
func (h *nodeSelectorWebhook) selectorOf(ctx context.Context, name string) (string, error) {
	namespace, err := h.client.metadata.Resource(namespaceResource).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	if selector, ok := namespace.Annotations[NodeSelectorAnnotation]; ok {
		return selector, nil
	}
	scheduler, err := h.client.dynamic.Resource(schedulers.resource()).Get(ctx, "cluster", metav1.GetOptions{})
	if err != nil {
		return "", ignoreNotFound(err)
	}
	spec, err := specOf[schedulerSpec](scheduler)
	return spec.DefaultNodeSelector, err
}
