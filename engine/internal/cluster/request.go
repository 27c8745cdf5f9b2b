package cluster

import (
	"context"
	"net/http"
	"strings"
)

// A Requester sends HTTP requests. In a rehearsal it fails with ErrUnknowable.
type Requester interface {
	// Request sends a request once. Without an answer it fails with a *RequestError.
	Request(ctx context.Context, r Request) (*Response, error)
}

// A Meter asks Prometheus, which changes nothing. In a rehearsal it fails with ErrUnknowable.
type Meter interface {
	// Measure returns the present values of a query. It fails unless the answer is whole.
	Measure(ctx context.Context, at Endpoint, query string) ([]Series, error)
}

// An Endpoint is where requests go, and what each of them carries.
type Endpoint struct {
	// URL is the whole address or, with a Service, only the path and the query.
	URL     string
	Service *Service
	Header  http.Header
	// CA holds, as PEM, the authorities to trust in place of the system's.
	CA string
}

func (e Endpoint) String() string {
	if e.Service == nil {
		return e.URL
	}
	return e.Service.String() + " " + e.URL
}

// WithQuery returns the endpoint with more of a query, which is encoded already.
func (e Endpoint) WithQuery(query string) Endpoint {
	switch {
	case query == "":
	case strings.Contains(e.URL, "?"):
		e.URL += "&" + query
	default:
		e.URL += "?" + query
	}
	return e
}

// A Service is one port of a Service, as the API server's proxy reaches it.
type Service struct{ Namespace, Name, Port, Scheme string }

var services = Resource{Version: "v1", Plural: "services", Kind: "Service", Namespaced: true}

// Ref returns the Service as an object.
func (s Service) Ref() Ref { return Ref{Resource: services, Namespace: s.Namespace, Name: s.Name} }

func (s Service) String() string {
	return strings.TrimSuffix("service "+s.Namespace+"/"+s.Name+":"+s.Port, ":")
}

// ProxyName is the name by which the proxy, and so RBAC too, knows the port.
func (s Service) ProxyName() string {
	if s.Scheme == "https" {
		return "https:" + s.Name + ":" + s.Port
	}
	return strings.TrimSuffix(s.Name+":"+s.Port, ":")
}

var proxyVerbs = map[string]string{
	http.MethodGet: "get", http.MethodHead: "get", http.MethodPost: "create",
	http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete",
}

// Access returns the permission to send requests of that method.
func (s Service) Access(method string) Access {
	return Access{Verb: proxyVerbs[method], Resource: "services/proxy", Namespace: s.Namespace, Name: s.ProxyName()}
}

// AllAccess returns the permissions for requests of every method.
func (s Service) AllAccess() (all []Access) {
	for method := range proxyVerbs {
		all = append(all, s.Access(method))
	}
	return all
}

// A Request is one HTTP request.
type Request struct {
	Endpoint
	Method, Body string
	// ReadOnly lets it follow redirects within its endpoint. Any other is sent just once.
	ReadOnly bool
	// Limit is how many bytes of the answer's body are read.
	Limit int64
}

// A Response is the answer to a Request.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Redirect returns where the answer redirects to, or "".
func (r *Response) Redirect() string {
	if r.Status/100 != 3 {
		return ""
	}
	return r.Header.Get("Location")
}

// A RequestError says why a request has no answer. If it was sent, it is ErrUncertain.
type RequestError struct {
	Err  error
	Sent bool
}

func (e *RequestError) Error() string {
	if e.Sent {
		return "the request was sent, but its answer was lost: " + e.Err.Error()
	}
	return e.Err.Error()
}

func (e *RequestError) Unwrap() error { return e.Err }

// Is makes the error ErrUncertain if the request may have arrived.
func (e *RequestError) Is(target error) bool { return e.Sent && target == ErrUncertain }

// A Series is one value of a query.
type Series struct {
	// Name is its metric and its labels, as Prometheus writes them. A scalar has none.
	Name   string
	Labels map[string]string
	Value  float64
}
