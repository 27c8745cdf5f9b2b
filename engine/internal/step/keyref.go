package step

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/spec"
)

// A KeyRef names one key of a Secret or a ConfigMap.
type KeyRef struct {
	Namespace *string `json:"namespace" doc:"The namespace; by default the context's."`
	Name      string  `json:"name" required:"true" doc:"The object's name."`
	Key       string  `json:"key" required:"true" doc:"The key in its data."`
}

// Validate refuses a name that came out empty, which must never mean "any".
func (k *KeyRef) Validate() error {
	switch {
	case k.Namespace != nil && *k.Namespace == "":
		return spec.Faultf("namespace", "the namespace is empty; name one, or leave it out for the context's")
	case validation.IsDNS1123Subdomain(k.Name) != nil:
		return spec.Faultf("name", "%q is not an object's name; give one", k.Name)
	}
	return nil
}

func namespaceOr(given *string, r Runner) string {
	if given == nil {
		return r.Namespace()
	}
	return *given
}

func (k *KeyRef) describe(r Runner) string {
	if k == nil {
		return ""
	}
	return namespaceOr(k.Namespace, r) + "/" + k.Name + " " + k.Key
}

// read returns the key's value, or the fallback if there is no KeyRef. Where a rehearsal cannot
// know the value it is empty, so that the request which it is for still gets into the plan.
func (k *KeyRef) read(ctx context.Context, r Runner, resource cluster.Resource, fallback string) (string, error) {
	if k == nil {
		return fallback, nil
	}
	ref := cluster.Ref{Resource: resource, Namespace: namespaceOr(k.Namespace, r), Name: k.Name}
	objects, err := r.Objects(ctx, cluster.Query{Resource: resource, Namespace: ref.Namespace, Name: ref.Name})
	switch {
	case errors.Is(err, cluster.ErrUnknowable):
		return "", nil
	case err != nil:
		return "", err
	case len(objects) == 0:
		return "", unmet("%s does not exist; create it, or check the name and the namespace", ref)
	}
	value, _ := change.Keys("data", k.Key).Get(objects[0].Object).(string)
	if resource == cluster.Secrets {
		decoded, err := base64.StdEncoding.DecodeString(value)
		if err != nil {
			return "", fmt.Errorf("%s: the key %q: %w", ref, k.Key, err)
		}
		value = string(decoded)
	}
	if strings.TrimSpace(value) == "" {
		return "", unmet("%s has no value under the key %q; add one, or check the key", ref, k.Key)
	}
	return value, nil
}
