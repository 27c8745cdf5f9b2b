package proxy

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"strings"
)

// A Request is what a client asks of the API server. Both hooks get the same one.
type Request struct {
	// Verb is get, list, watch, create, update, patch or delete.
	Verb string
	// Group, Resource and Subresource are empty for discovery and the like.
	Group, Resource, Subresource string
	// Name is empty in a create, which has it in the body.
	Namespace, Name string
	Path            string
	Query           url.Values
	Header          http.Header
}

// String gives the request in one line, such as "patch nodes/worker-1".
func (r *Request) String() string {
	return r.Verb + " " + cmp.Or(path.Join(r.Resource, r.Namespace, r.Name, r.Subresource), r.Path)
}

// Writes reports whether the request would store something. Asking who one is or
// what one may do does not, nor does a dry run that says so in its query.
func (r *Request) Writes() bool {
	reads := r.Verb == "get" || r.Verb == "list" || r.Verb == "watch"
	review := r.Group == "authorization.k8s.io" || r.Group == "authentication.k8s.io"
	return !reads && !review && !r.Query.Has("dryRun")
}

var verbs = map[string]string{
	http.MethodGet: "get", http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete",
}

func describe(in *http.Request) *Request {
	r := &Request{Verb: verbs[in.Method], Path: in.URL.Path, Query: in.URL.Query(), Header: in.Header}
	parts := strings.Split(strings.Trim(r.Path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		parts = parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		r.Group, parts = parts[1], parts[3:]
	default:
		return r
	}
	if parts[0] == "namespaces" && len(parts) > 2 && parts[2] != "status" && parts[2] != "finalize" {
		r.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	r.Resource, r.Name, r.Subresource = parts[0], parts[1], parts[2]
	if r.Verb == "get" && r.Query.Get("watch") == "true" {
		r.Verb = "watch"
	} else if r.Verb == "get" && r.Name == "" {
		r.Verb = "list"
	}
	return r
}
