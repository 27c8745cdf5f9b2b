package lab

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
)

// Quota gives a namespace the ResourceQuota "quota", with limits spelt as for
// kubectl, such as "pods=2". It returns when the quota is being enforced.
func (f Life) Quota(namespace string, limits ...string) {
	f.t.Helper()
	hard := corev1.ResourceList{}
	for _, limit := range limits {
		name, amount, _ := strings.Cut(limit, "=")
		hard[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	must(f.t, f.lab.own.ensureNamespace(f.t.Context(), namespace))
	quotas := f.lab.own.typed.CoreV1().ResourceQuotas(namespace)
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "quota"}, Spec: corev1.ResourceQuotaSpec{Hard: hard}}
	_, err := quotas.Create(f.t.Context(), quota, metav1.CreateOptions{})
	must(f.t, err)
	Eventually(f.t, func() error {
		counted, err := quotas.Get(f.t.Context(), quota.Name, metav1.GetOptions{})
		if err == nil && len(counted.Status.Used) < len(hard) {
			return fmt.Errorf("the quota of %s has counted only %v", namespace, counted.Status.Used)
		}
		return err
	})
}

// A Mutation edits an object that is being created or updated, or refuses it
// with an error. It is called concurrently, and for dry runs too.
type Mutation func(*unstructured.Unstructured) error

// Sidecar adds a container to each pod that lacks it. It asks for the given CPU, such as "100m".
func Sidecar(name, cpu string) Mutation {
	return func(pod *unstructured.Unstructured) error {
		containers, _, err := unstructured.NestedSlice(pod.Object, "spec", "containers")
		// Only a pod that is being created, and so has no UID yet, can take another container.
		if err != nil || pod.GetUID() != "" || slices.ContainsFunc(containers, func(c any) bool { return c.(tree)["name"] == name }) {
			return err
		}
		sidecar := tree{"name": name, "image": name, "resources": tree{"requests": tree{"cpu": cpu}}}
		return unstructured.SetNestedSlice(pod.Object, append(containers, sidecar), "spec", "containers")
	}
}

// probeLabel marks the dry run which shows that the API server knows of a webhook.
const probeLabel = "lab.runbook.test/probe"

// Mutate registers a mutating webhook for a resource, such as "pods" or
// "deployments", until the test ends. It returns when the API server calls it.
func (f Life) Mutate(resource string, mutate Mutation) {
	f.t.Helper()
	cert, err := tls.LoadX509KeyPair(f.lab.plane.sandbox.path("server.crt"), f.lab.plane.sandbox.path("server.key"))
	must(f.t, err)
	name := "mutate-" + rand.String(8)
	routes := http.NewServeMux()
	routes.Handle("/mutate", mutate)
	routes.Handle("/probe", Mutation(func(*unstructured.Unstructured) error { return errors.New(name) }))
	server := httptest.NewUnstartedServer(routes)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{cert}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // the API server drops spare connections mid-handshake
	server.StartTLS()

	probeLabels := map[string]string{probeLabel: name}
	probeHook := f.webhook(server.URL, "probe", "configmaps")
	probeHook.ObjectSelector = &metav1.LabelSelector{MatchLabels: probeLabels}
	configurations := f.lab.own.typed.AdmissionregistrationV1().MutatingWebhookConfigurations()
	f.lab.onReset(func() {
		_ = configurations.Delete(context.Background(), name, metav1.DeleteOptions{}) // or else a reset removes it
		server.Close()
	})
	_, err = configurations.Create(f.t.Context(), &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Webhooks:   []registrationv1.MutatingWebhook{probeHook, f.webhook(server.URL, "mutate", resource)},
	}, metav1.CreateOptions{})
	must(f.t, err)
	probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: probeLabels}}
	Eventually(f.t, func() error {
		_, err := f.lab.own.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(f.t.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil || !strings.HasSuffix(err.Error(), name) {
			return errors.Join(errors.New("the API server does not call the webhook"), err)
		}
		return nil
	})
}

func (f Life) webhook(server, route, resource string) registrationv1.MutatingWebhook {
	return registrationv1.MutatingWebhook{
		Name:         route + ".lab.runbook.test",
		ClientConfig: registrationv1.WebhookClientConfig{URL: new(server + "/" + route), CABundle: f.lab.plane.authority.pem},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
			Rule:       registrationv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource}},
		}},
		AdmissionReviewVersions: []string{"v1"},
		SideEffects:             new(registrationv1.SideEffectClassNone),
		TimeoutSeconds:          new(int32(30)),
	}
}

// ServeHTTP answers an admission review.
func (m Mutation) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "not an admission review", http.StatusBadRequest)
		return
	}
	patch, err := m.patch(review.Request.Object.Raw)
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: err == nil}
	if err != nil {
		review.Response.Result = &metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: err.Error()}
	} else {
		review.Response.Patch, review.Response.PatchType = patch, new(admissionv1.PatchTypeJSONPatch)
	}
	review.Request = nil
	_ = json.NewEncoder(w).Encode(review) // the API server reports a broken reply
}

// patch returns a JSON patch that sets each top-level field of the mutated object.
func (m Mutation) patch(raw []byte) ([]byte, error) {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(raw); err != nil {
		return nil, err
	}
	if err := m(object); err != nil {
		return nil, err
	}
	var operations []tree
	for field, value := range object.Object {
		operations = append(operations, tree{"op": "add", "path": "/" + field, "value": value})
	}
	return json.Marshal(operations)
}
