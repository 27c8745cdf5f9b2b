package cluster

import (
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/version"
)

// A Definition is one served version of a CustomResourceDefinition.
type Definition struct {
	Served
	Schema *Schema
}

// Defined returns what a CustomResourceDefinition, given as JSON, serves; the
// preferred version first.
func Defined(crd []byte) (served []Definition, err error) {
	type definedVersion struct {
		Name   string
		Served bool
		Schema struct{ OpenAPIV3Schema *Schema }
	}
	var parsed struct {
		Spec struct {
			Group, Scope string
			Names        struct {
				Kind, Plural, Singular string
				ShortNames             []string
			}
			Versions []definedVersion
		}
	}
	if err := json.Unmarshal(crd, &parsed); err != nil {
		return nil, err
	}
	spec, names := parsed.Spec, parsed.Spec.Names
	aliases := slices.DeleteFunc(append([]string{names.Singular}, names.ShortNames...), func(name string) bool { return name == "" })
	slices.SortFunc(spec.Versions, func(a, b definedVersion) int { return version.CompareKubeAwareVersionStrings(b.Name, a.Name) })
	for _, v := range spec.Versions {
		fields := v.Schema.OpenAPIV3Schema
		if fields != nil && fields.Properties != nil { // the server adds these to every definition
			maps.Copy(fields.Properties, map[string]*Schema{"apiVersion": nil, "kind": nil, "metadata": BuiltinSchema(Namespaces).Properties["metadata"]})
		}
		if v.Served {
			resource := Resource{Group: spec.Group, Version: v.Name, Plural: names.Plural, Kind: names.Kind, Namespaced: spec.Scope != "Cluster"}
			served = append(served, Definition{Served{resource, aliases}, fields})
		}
	}
	return served, nil
}
