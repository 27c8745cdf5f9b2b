package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	strictjson "sigs.k8s.io/json"

	"github.com/runbook/runbook/engine/internal/change"
)

// Respell rewrites, in place, what differs in after from before as the server
// would store it: 0.5 CPUs as "500m", and no false or "" where that means the same
// as nothing. Only a built-in kind's Go type can tell, so any other object, and any
// field that the type lacks, stays as it is. It fails for a value of the wrong type.
func Respell(before, after map[string]any) error {
	typed := newTyped(&Object{Object: after})
	if typed == nil {
		return nil
	}
	unknown, err := strictjson.UnmarshalStrict([]byte(change.Show(after)), typed, strictjson.DisallowUnknownFields)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mistyped.Type.Kind() == reflect.String {
		return fmt.Errorf("%s takes text, not this %s; put the value in quotes", mistyped.Field, mistyped.Value)
	} else if errors.Is(err, resource.ErrFormatWrong) || errors.Is(err, resource.ErrSuffix) {
		return errors.New("a resource quantity is misspelt; write it like 2, 500m, 1G or 1Gi")
	} else if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	stored, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err == nil {
		_, isDefinition := typed.(*apiextensionsv1.CustomResourceDefinition)
		speller{unknown: unknown, keepsEmptyLists: isDefinition}.respell("", before, after, stored)
	}
	return err
}

func newTyped(object *Object) runtime.Object {
	if object.GroupVersionKind() == Definitions.GVK() {
		return &apiextensionsv1.CustomResourceDefinition{}
	}
	typed, _ := scheme.Scheme.New(object.GroupVersionKind()) // nil for any other kind
	return typed
}

type speller struct {
	// unknown holds the faults of the fields that the Go type lacks.
	unknown []error
	// keepsEmptyLists is set for a kind that holds free JSON. Any other is stored without them.
	keepsEmptyLists bool
}

func (s speller) knows(path string) bool {
	return !slices.ContainsFunc(s.unknown, func(err error) bool {
		field, ok := errors.AsType[strictjson.FieldError](err)
		return ok && field.FieldPath() == strings.TrimPrefix(path, ".")
	})
}

// respell returns sent as it is stored, or nil if it is dropped.
func (s speller) respell(path string, before, sent, stored any) any {
	switch {
	case change.Equal(before, sent), !s.knows(path):
		return sent
	case change.Equal(sent, []any{}) && !s.keepsEmptyLists:
		return nil
		// An IntOrString cannot be left out, so there 0 stands for nothing.
	case change.IsZero(sent) && (stored == nil || strings.HasSuffix(path, ".targetPort")):
		return nil
	}
	switch sent := sent.(type) {
	case map[string]any:
		was, _ := before.(map[string]any)
		is, _ := stored.(map[string]any)
		for key, value := range sent {
			sent[key] = s.respell(path+"."+key, was[key], value, is[key])
			if sent[key] == nil {
				delete(sent, key)
			}
		}
	case []any:
		was, _ := before.([]any)
		is, _ := stored.([]any)
		for i, entry := range sent[:min(len(sent), len(is))] {
			var old any
			if i < len(was) {
				old = was[i]
			}
			sent[i] = s.respell(fmt.Sprintf("%s[%d]", path, i), old, entry, is[i])
		}
	default:
		if stored != nil {
			return stored
		}
	}
	return sent
}
