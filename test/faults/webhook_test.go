package faults_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/test/lab"
)

// An admission is the program's update of a target, on its way into storage.
type admission struct {
	object       object
	old, updated unstructured.Unstructured
}

// A verdict refuses a write, or lets it through with the updated object as it now is.
type verdict int

const (
	admit verdict = iota
	refuse
)

const webhookConfiguration = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: faults}
webhooks:
  - name: faults.runbook.test
    clientConfig: {url: %q, caBundle: %q}
    rules: [{operations: [UPDATE], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}]
    matchConditions:
      - name: program-or-probe
        expression: request.userInfo.username == %q || request.dryRun
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
`

// installWebhook has the API server ask judge about the program's updates of targets.
// Dry runs pass, so that it is the run that meets the webhook and not its rehearsal.
func installWebhook(t *testing.T, l *lab.Lab, judge func(*admission) verdict) {
	t.Helper()
	var called atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		called.Store(true)
		var review admissionv1.AdmissionReview
		err := json.NewDecoder(r.Body).Decode(&review)
		if err == nil {
			review.Response, err = respond(review.Request, judge)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_ = json.NewEncoder(w).Encode(review) // the API server reports a broken reply
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // the API server drops spare connections
	server.StartTLS()
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	l.Apply(t, fmt.Sprintf(webhookConfiguration, server.URL, base64.StdEncoding.EncodeToString(authority), programUser))
	lab.Eventually(t, func() error {
		_, err := l.Client.CoreV1().Namespaces().Patch(t.Context(), "default", types.MergePatchType, []byte("{}"), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		if !called.Load() {
			return errors.Join(errors.New("the API server does not call the webhook"), err)
		}
		return err
	})
}

func respond(request *admissionv1.AdmissionRequest, judge func(*admission) verdict) (*admissionv1.AdmissionResponse, error) {
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	if *request.DryRun || request.Namespace == stateNamespace || request.Resource.Resource == "secrets" {
		return response, nil
	}
	a := &admission{object: objectOf(request.Resource.Resource, request.Namespace, request.Name)}
	if err := errors.Join(a.old.UnmarshalJSON(request.OldObject.Raw), a.updated.UnmarshalJSON(request.Object.Raw)); err != nil {
		return nil, err
	}
	if judge(a) == refuse {
		response.Allowed, response.Result = false, &metav1.Status{Code: http.StatusForbidden, Message: "a change freeze is on"}
		return response, nil
	}
	var patch []map[string]any
	for _, key := range []string{"metadata", "spec"} {
		patch = append(patch, map[string]any{"op": "add", "path": "/" + key, "value": a.updated.Object[key]})
	}
	response.Patch, response.PatchType = []byte(toJSON(patch)), new(admissionv1.PatchTypeJSONPatch)
	return response, nil
}
