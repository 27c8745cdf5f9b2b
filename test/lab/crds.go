package lab

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// EnvCRDs names a folder with the operators' real CRDs, which then replace the
// lab's own. Its subfolders are ceph-csi-v1, ceph-csi-v1alpha1, argocd, gitops and openshift.
const EnvCRDs = "RUNBOOK_LAB_CRDS"

// definition is a small CRD whose schemas are derived from Go types, so that
// they cannot drift from what the stand-ins read.
type definition struct {
	group, kind, plural string
	clusterScoped       bool
	file                string    // of the real CRD, unless that is GROUP_PLURAL.yaml
	versions            []version // the first is stored
}

// version has the types of one API version's spec and status. status may be nil.
type version struct {
	name         string
	spec, status reflect.Type
}

func (d definition) resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: d.group, Version: d.versions[0].name, Resource: d.plural}
}

// installCRDs takes the real CRDs from their subfolder if [EnvCRDs] is set.
func (l *Lab) installCRDs(ctx context.Context, subfolder string, definitions ...definition) error {
	root := os.Getenv(EnvCRDs)
	for _, d := range definitions {
		if root == "" || subfolder == "" {
			if err := l.own.apply(ctx, d.crd()); err != nil {
				return fmt.Errorf("CRD of %s: %w", d.kind, err)
			}
			continue
		}
		manifest, err := os.ReadFile(filepath.Join(root, subfolder, cmp.Or(d.file, d.group+"_"+d.plural+".yaml")))
		if err != nil {
			return fmt.Errorf("%s: %w", EnvCRDs, err)
		}
		if err := l.ApplyYAML(ctx, string(manifest)); err != nil {
			return err
		}
	}
	return nil
}

type tree = map[string]any

func (d definition) crd() *unstructured.Unstructured {
	var versions []any
	for i, v := range d.versions {
		status := tree{"type": "object"}
		if v.status != nil {
			status = schemaOf(v.status)
		}
		versions = append(versions, tree{
			"name": v.name, "served": true, "storage": i == 0,
			"subresources": tree{"status": tree{}},
			"schema": tree{"openAPIV3Schema": tree{
				"type": "object", "properties": tree{"spec": schemaOf(v.spec), "status": status},
			}},
		})
	}
	scope := "Namespaced"
	if d.clusterScoped {
		scope = "Cluster"
	}
	return &unstructured.Unstructured{Object: tree{
		"apiVersion": crdResource.GroupVersion().String(), "kind": "CustomResourceDefinition",
		"metadata": tree{"name": d.plural + "." + d.group},
		"spec": tree{
			"group": d.group, "scope": scope, "versions": versions,
			"names": tree{"kind": d.kind, "plural": d.plural},
		},
	}}
}

// schemaOf gives the OpenAPI schema of a type's JSON form. A field without
// omitempty is required.
func schemaOf(t reflect.Type) tree {
	switch t {
	case reflect.TypeFor[intstr.IntOrString](), reflect.TypeFor[resource.Quantity]():
		return tree{"x-kubernetes-int-or-string": true}
	case reflect.TypeFor[metav1.Time]():
		return tree{"type": "string", "format": "date-time"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem())
	case reflect.String:
		return tree{"type": "string"}
	case reflect.Bool:
		return tree{"type": "boolean"}
	case reflect.Int32, reflect.Int64:
		return tree{"type": "integer", "format": t.Kind().String()}
	case reflect.Slice:
		return tree{"type": "array", "items": schemaOf(t.Elem())}
	case reflect.Map:
		return tree{"type": "object", "additionalProperties": schemaOf(t.Elem())}
	case reflect.Struct:
		return structSchema(t)
	default:
		panic("lab: no schema for " + t.String())
	}
}

func structSchema(t reflect.Type) tree {
	properties, required := tree{}, []any{}
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			embedded := structSchema(field.Type)
			maps.Copy(properties, embedded["properties"].(tree))
			required = append(required, embedded["required"].([]any)...)
			continue
		}
		properties[name] = schemaOf(field.Type)
		if !strings.Contains(options, "omitempty") {
			required = append(required, name)
		}
	}
	return tree{"type": "object", "properties": properties, "required": required}
}
