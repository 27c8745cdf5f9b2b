package journal

import (
	"slices"

	"github.com/runbook/runbook/engine/internal/text"
)

// A Claim is the part of a cluster that a run writes to or disturbs. The zero Claim is that of
// a run which only reads.
type Claim struct {
	// Cluster is set if the run excludes all others. Otherwise Namespaces, sorted, are its own.
	Cluster    bool     `json:"cluster,omitempty"`
	Namespaces []string `json:"namespaces,omitempty"`
}

// maxClaimed is how many namespaces a claim names. It is kept in an annotation, beside others.
const maxClaimed = 100

// WholeCluster is the claim that overlaps every other.
func WholeCluster() Claim { return Claim{Cluster: true} }

// ClaimOf returns the claim on an object in that namespace, which is "" for a cluster-wide one.
func ClaimOf(namespace string) Claim {
	if namespace == "" {
		return WholeCluster()
	}
	return Claim{Namespaces: []string{namespace}}
}

// With returns a claim that covers both.
func (c Claim) With(other Claim) Claim {
	if c.Covers(other) {
		return c
	}
	namespaces := slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Namespaces, other.Namespaces))))
	if other.Cluster || len(namespaces) > maxClaimed {
		return WholeCluster()
	}
	return Claim{Namespaces: namespaces}
}

// Covers reports whether other claims nothing beyond c.
func (c Claim) Covers(other Claim) bool {
	lacks := func(namespace string) bool { return !c.has(namespace) }
	return c.Cluster || !other.Cluster && !slices.ContainsFunc(other.Namespaces, lacks)
}

// Overlaps reports whether two runs with these claims exclude each other.
func (c Claim) Overlaps(other Claim) bool {
	return c.Cluster || other.Cluster || slices.ContainsFunc(other.Namespaces, c.has)
}

func (c Claim) has(namespace string) bool { return slices.Contains(c.Namespaces, namespace) }

func (c Claim) String() string {
	switch {
	case c.Cluster:
		return "the whole cluster"
	case len(c.Namespaces) == 0:
		return "nothing"
	case len(c.Namespaces) == 1:
		return "namespace " + c.Namespaces[0]
	}
	return "namespaces " + text.Fold(c.Namespaces, ", ")
}

// Public returns a claim that covers c, and that anybody may see.
func (s *Secrets) Public(c Claim) Claim {
	if slices.ContainsFunc(c.Namespaces, func(namespace string) bool { return s.Mask(namespace) != namespace }) {
		return WholeCluster()
	}
	return c
}
