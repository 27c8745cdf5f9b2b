package snapshot

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// everywhere is what every cluster serves, of the resources that runbooks name.
func everywhere() cluster.Catalog {
	known := func(r cluster.Resource, aliases ...string) cluster.Served {
		return cluster.Served{Resource: r, Aliases: aliases}
	}
	v1 := func(group, kind string, of scope, aliases ...string) cluster.Served {
		return known(guess(schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind}, of), aliases...)
	}
	return cluster.Catalog{
		known(cluster.ConfigMaps, "cm"),
		known(cluster.Events, "ev"),
		known(cluster.LimitRanges, "limits"),
		known(cluster.Namespaces, "ns"),
		known(cluster.Nodes, "no"),
		known(cluster.Claims, "pvc"),
		known(cluster.Volumes, "pv"),
		known(cluster.Pods, "po"),
		known(cluster.Secrets),
		v1("", "Endpoints", namespaced, "ep"),
		v1("", "ReplicationController", namespaced, "rc"),
		known(cluster.Quotas, "quota"),
		v1("", "Service", namespaced, "svc"),
		known(cluster.Accounts, "sa"),
		known(cluster.Revisions),
		known(cluster.DaemonSets, "ds"),
		known(cluster.Deployments, "deploy"),
		known(cluster.ReplicaSets, "rs"),
		known(cluster.StatefulSets, "sts"),
		known(cluster.Budgets, "pdb"),
		known(cluster.Leases),
		known(cluster.Definitions, "crd", "crds"),
		known(guess(schema.GroupVersionKind{Group: "autoscaling", Version: "v2", Kind: "HorizontalPodAutoscaler"}, namespaced), "hpa"),
		v1("batch", "CronJob", namespaced, "cj"),
		known(cluster.Jobs),
		v1("networking.k8s.io", "Ingress", namespaced, "ing"),
		v1("networking.k8s.io", "NetworkPolicy", namespaced, "netpol"),
		known(cluster.Runtimes),
		v1("rbac.authorization.k8s.io", "ClusterRole", clusterWide),
		v1("rbac.authorization.k8s.io", "ClusterRoleBinding", clusterWide),
		v1("rbac.authorization.k8s.io", "Role", namespaced),
		v1("rbac.authorization.k8s.io", "RoleBinding", namespaced),
		known(cluster.Priorities, "pc"),
		known(cluster.Drivers),
		v1("storage.k8s.io", "CSINode", clusterWide),
		v1("storage.k8s.io", "StorageClass", clusterWide, "sc"),
		v1("storage.k8s.io", "VolumeAttachment", clusterWide),
	}
}

// A scope says where the objects of a kind live.
type scope int

const (
	clusterWide scope = iota
	namespaced
)

func guess(kind schema.GroupVersionKind, of scope) cluster.Resource {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	if strings.HasSuffix(kind.Kind, "ay") || strings.HasSuffix(kind.Kind, "ey") { // gateways, not gatewaies
		plural.Resource = strings.ToLower(kind.Kind) + "s"
	}
	return cluster.Resource{Group: kind.Group, Version: kind.Version, Plural: plural.Resource, Kind: kind.Kind, Namespaced: of == namespaced}
}

// discover works out what the cluster serves from the objects, where no header has said.
func (s *Snapshot) discover() error {
	if !s.captured {
		s.catalog = everywhere()
	}
	if t := s.tables[cluster.Definitions.GVK()]; t != nil {
		for _, e := range t.entries {
			if err := s.define(e); err != nil {
				return fmt.Errorf("CustomResourceDefinition %s: %w", e.GetName(), err)
			}
		}
	}
	kinds := slices.SortedFunc(maps.Keys(s.tables), func(a, b schema.GroupVersionKind) int {
		if a.GroupKind() == b.GroupKind() {
			return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
		}
		return strings.Compare(a.GroupKind().String(), b.GroupKind().String())
	})
	for _, kind := range kinds {
		of := clusterWide
		if slices.ContainsFunc(s.tables[kind].entries, func(e *entry) bool { return e.GetNamespace() != "" }) {
			of = namespaced
		}
		s.serve(cluster.Served{Resource: guess(kind, of)})
	}
	return nil
}

func (s *Snapshot) serve(served cluster.Served) {
	if !slices.ContainsFunc(s.catalog, func(known cluster.Served) bool { return known.GVK() == served.GVK() }) {
		s.catalog = append(s.catalog, served)
	}
}

// define takes in the names and the schemas of a CustomResourceDefinition.
func (s *Snapshot) define(e *entry) error {
	text, err := e.whole.unpack()
	if err != nil {
		return err
	}
	definitions, err := cluster.Defined(text)
	for _, d := range definitions {
		s.serve(d.Served)
		if t := s.table(d.GVK()); t.schema == nil {
			t.schema = d.Schema
		}
	}
	return err
}
