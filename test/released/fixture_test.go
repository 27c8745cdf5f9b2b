// Package released_test holds today's program to what released ones wrote: their
// journals, audit logs, saved plans and snapshots. testdata/README.md lists the files.
package released_test

import (
	"cmp"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

const (
	runbookFile = "testdata/runbook.yaml"
	password    = "--set=password=next-password"
)

// A release is the folder with what one released program wrote.
type release string

// releases are those whose files every later version must open.
var releases = []release{"cf866ab"}

func eachRelease(t *testing.T, test func(*testing.T, release)) {
	t.Parallel()
	for _, r := range releases {
		t.Run(string(r), func(t *testing.T) { test(t, r) })
	}
}

func (r release) file(name string) string { return filepath.Join("testdata", string(r), name) }

// cluster returns the objects that were read at the end of a scene.
func (r release) cluster(t *testing.T, scene string) (objects []*unstructured.Unstructured) {
	t.Helper()
	for line := range strings.Lines(read(t, r.file(scene+".cluster.jsonl"))) {
		object := &unstructured.Unstructured{}
		must(t, object.UnmarshalJSON([]byte(line)))
		objects = append(objects, object)
	}
	return objects
}

// A stage is a lab that holds a scene again.
type stage struct {
	drive.User
	t       *testing.T
	lab     *lab.Lab
	release release
}

func (r release) restore(t *testing.T, l *lab.Lab, scene string) stage {
	t.Helper()
	l.Restore(t, r.cluster(t, scene)...)
	l.WaitSettled(t, "shop")
	return stage{User: drive.Admin(t, l), t: t, lab: l, release: r}
}

// mustMatch fails the test unless the lab is as the released program left that scene.
func (s stage) mustMatch(scene string) {
	s.t.Helper()
	if diff := gocmp.Diff(settings(s.release.cluster(s.t, scene)), settings(readCluster(s.t, s.lab))); diff != "" {
		s.t.Errorf("the cluster is not as in the scene %q (-want +got):\n%s", scene, diff)
	}
}

// readCluster returns what a scene consists of. Pods and ReplicaSets are left to
// the controllers, and the lock is left out so that nobody waits for it to expire.
func readCluster(t *testing.T, l *lab.Lab) (objects []*unstructured.Unstructured) {
	t.Helper()
	for _, resource := range []schema.GroupVersionResource{
		{Version: "v1", Resource: "namespaces"},
		{Version: "v1", Resource: "nodes"},
		{Version: "v1", Resource: "configmaps"},
		{Version: "v1", Resource: "secrets"},
		{Group: "apps", Version: "v1", Resource: "deployments"},
	} {
		list, err := l.Dynamic.Resource(resource).List(t.Context(), metav1.ListOptions{})
		must(t, err)
		for _, object := range list.Items {
			if object.GetKind() == "Deployment" {
				delete(object.Object, "status")
			}
			if belongsToScene(&object) {
				objects = append(objects, &object)
			}
		}
	}
	return objects
}

func belongsToScene(object *unstructured.Unstructured) bool {
	switch cmp.Or(object.GetNamespace(), object.GetName()) {
	case "shop", "runbook-system":
		return object.GetName() != "kube-root-ca.crt"
	case metav1.NamespaceSystem:
		return object.GetKind() == "Namespace" // its UID is the cluster's id
	default:
		return object.GetKind() == "Node"
	}
}

// settings returns the values that the runs change, by object and field.
func settings(objects []*unstructured.Unstructured) map[string]any {
	values := map[string]any{}
	for _, object := range objects {
		switch {
		case cmp.Or(object.GetNamespace(), object.GetName()) == "runbook-system":
		case object.GetLabels()["owner"] == "helm":
			values["status of the latest revision"] = object.GetLabels()["status"]
		default:
			name := path.Join(object.GetKind(), object.GetName())
			values[name+" default tolerations"] = object.GetAnnotations()["scheduler.alpha.kubernetes.io/defaultTolerations"]
			for _, field := range []string{"metadata.labels", "data", "spec.taints", "spec.template.spec.nodeSelector", "spec.template.spec.tolerations"} {
				values[name+" "+field], _, _ = unstructured.NestedFieldNoCopy(object.Object, strings.Split(field, ".")...)
			}
		}
	}
	return values
}

// signingKey writes the key of the signed runs. Its seed is all zeros.
func signingKey(t *testing.T) string {
	t.Helper()
	key, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	must(t, err)
	return drive.File(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	must(t, err)
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
