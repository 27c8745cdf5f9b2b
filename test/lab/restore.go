package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Restore puts objects that were read from another cluster into this one, with
// their UIDs and field managers. The API server would assign new ones, so they go
// straight into etcd. Each gets a resourceVersion above the one that it had.
//
// It takes core and apps kinds other than Services and Endpoints, owners first.
func (l *Lab) Restore(t testing.TB, objects ...*unstructured.Unstructured) {
	t.Helper()
	for _, object := range objects {
		if err := l.restore(t.Context(), object.DeepCopy()); err != nil {
			t.Fatalf("restoring %s %s: %v", object.GetKind(), object.GetName(), err)
		}
	}
}

func (l *Lab) restore(ctx context.Context, object *unstructured.Unstructured) error {
	kind := object.GroupVersionKind()
	resource, err := l.own.resourceOf(kind)
	if err != nil {
		return err
	}
	if err := l.plane.reachRevision(ctx, object.GetResourceVersion()); err != nil {
		return err
	}
	object.SetResourceVersion("")
	value, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	folder := resource.Name
	if folder == "nodes" {
		folder = "minions" // their first name, which etcd's keys have kept
	}
	if _, err := l.plane.etcdPut(ctx, path.Join("/registry", folder, object.GetNamespace(), object.GetName()), value); err != nil {
		return err
	}
	// Version "0" reads from the API server's cache, which admission also relies on.
	client := l.own.metadata.Resource(kind.GroupVersion().WithResource(resource.Name)).Namespace(object.GetNamespace())
	return poll(ctx, patience, func(ctx context.Context) error {
		cached, err := client.Get(ctx, object.GetName(), metav1.GetOptions{ResourceVersion: "0"})
		if err == nil && cached.UID != object.GetUID() {
			return fmt.Errorf("its UID is still %s", cached.UID)
		}
		return err
	})
}

// reachRevision writes to a key of its own until etcd has come to a resourceVersion.
func (p *plane) reachRevision(ctx context.Context, resourceVersion string) error {
	wanted, err := strconv.ParseInt(resourceVersion, 10, 64)
	for revision := int64(0); err == nil && revision < wanted; {
		revision, err = p.etcdPut(ctx, "/lab/revision", nil)
	}
	return err
}

// etcdPut stores a value through etcd's JSON gateway, and returns the new revision.
func (p *plane) etcdPut(ctx context.Context, key string, value []byte) (int64, error) {
	body, err := json.Marshal(map[string][]byte{"key": []byte(key), "value": value})
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+loopback(p.ports.etcd)+"/v3/kv/put", bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("etcd: storing %s: %s", key, response.Status)
	}
	var reply struct {
		Header struct {
			Revision int64 `json:",string"`
		}
	}
	err = json.NewDecoder(response.Body).Decode(&reply)
	return reply.Header.Revision, err
}
