package rehearsal

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
)

// A cure is a kind of refusal by the API server, with the kinds of object that it depends on.
type cure struct {
	words *regexp.Regexp
	kinds []string
	// peers is set if it depends on the other objects of the refused one's kind too.
	peers bool
}

var cures = []cure{
	{words: regexp.MustCompile(`already allocated|range is full`), peers: true},
	{words: regexp.MustCompile(`(exceeded|failed) quota`), kinds: []string{cluster.Quotas.Kind, cluster.LimitRanges.Kind}, peers: true},
	{words: regexp.MustCompile(`usage per \w+|limit to request ratio`), kinds: []string{cluster.LimitRanges.Kind}},
	{words: regexp.MustCompile(`violates PodSecurity|node label selector|pod tolerations`), kinds: []string{cluster.Namespaces.Kind}},
	{words: regexp.MustCompile(`no PriorityClass|only one PriorityClass|already marked as default`), kinds: []string{"PriorityClass"}},
	{words: regexp.MustCompile(`support resize`), kinds: []string{"StorageClass"}},
	{
		words: regexp.MustCompile(`ValidatingAdmissionPolicy`),
		kinds: []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", cluster.Namespaces.Kind},
	},
	{
		words: regexp.MustCompile(`admission webhook|failed calling webhook`),
		kinds: []string{"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", cluster.Namespaces.Kind}, peers: true,
	},
}

// curedBy returns an object whose change in the copy may lift the server's refusal of a write.
func (v *validator) curedBy(refusal error, refused cluster.Ref) (key cluster.Key, found bool) {
	for d := range v.store.Divergences() {
		earlier := !found || fmt.Sprint(d.Key) < fmt.Sprint(key)
		if earlier && d.Key != refused.Key() && mayCure(d, refusal.Error(), refused) {
			key, found = d.Key, true
		}
	}
	return key, found
}

func mayCure(d store.Divergence, refusal string, refused cluster.Ref) bool {
	switch d.Key.Kind {
	case cluster.Definitions.Kind:
		return d.Key.Name == refused.Resource.Name() && !d.Created
	case cluster.Namespaces.Kind:
		if d.Key.Name != refused.Namespace {
			return false
		}
	}
	return slices.ContainsFunc(cures, func(c cure) bool {
		frees := c.peers && d.Key.Kind == refused.Kind && !d.Created
		return (frees || slices.Contains(c.kinds, d.Key.Kind)) && c.words.MatchString(refusal)
	})
}
