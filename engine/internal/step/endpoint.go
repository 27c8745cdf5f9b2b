package step

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/spec"
)

// An Endpoint says where a step's requests go, and as whom.
type Endpoint struct {
	URL            spec.URL               `json:"url" doc:"The address, as the runner reaches it. A template at its start may give all of it; any other gives only a host, one segment of the path or one value of the query."`
	Service        *Service               `json:"service" doc:"A Service, in place of url. It is reached through the API server's proxy, which passes on no token and checks no certificate."`
	Headers        map[string]headerValue `json:"headers" secret:"headers" doc:"Headers to send. The value of Authorization, Cookie, X-Api-Key and the like is secret."`
	Token          string                 `json:"token" secret:"true" doc:"A bearer token. It is secret, and so is a parameter that it is made of."`
	TokenSecret    *KeyRef                `json:"tokenSecret" doc:"The key of a Secret that holds the token."`
	Username       string                 `json:"username" doc:"The user, for basic authentication."`
	Password       string                 `json:"password" secret:"true" doc:"The user's password. It is secret, as a token is."`
	PasswordSecret *KeyRef                `json:"passwordSecret" doc:"The key of a Secret that holds the password."`
	CA             string                 `json:"ca" doc:"The certificates to trust in place of the system's, as PEM."`
	CASecret       *KeyRef                `json:"caSecret" doc:"The key of a Secret that holds them."`
	CAConfigMap    *KeyRef                `json:"caConfigMap" doc:"The key of a ConfigMap that holds them."`
}

// A Service is one port of a Service, and a path there.
type Service struct {
	Namespace *string  `json:"namespace" doc:"The namespace; by default the context's."`
	Name      string   `json:"name" required:"true" doc:"The Service's name."`
	Port      string   `json:"port" doc:"The port's name or number. A Service whose only port has no name needs none."`
	Scheme    string   `json:"scheme" enum:"http,https" doc:"What the port speaks; by default http."`
	Path      spec.URL `json:"path" doc:"The path, and any query. Templates keep to their places as in url."`
}

// Validate keeps the request within the Service's part of the API server.
func (s *Service) Validate() error {
	switch {
	case s.Namespace != nil && validation.IsDNS1123Label(*s.Namespace) != nil:
		return spec.Faultf("namespace", "%q is not a namespace's name; name one, or leave it out for the context's", *s.Namespace)
	case validation.IsDNS1123Label(s.Name) != nil:
		return spec.Faultf("name", "%q is not a Service's name; give the namespace and the port in their own fields", s.Name)
	case s.Port != "" && validation.IsDNS1123Label(s.Port) != nil:
		return spec.Faultf("port", "%q is neither a port's name nor its number", s.Port)
	}
	address, err := parseAddress("http://service" + s.path())
	switch {
	case err != nil:
		return spec.Faultf("path", "the path %v", err)
	case strings.Contains(strings.ToUpper(address.EscapedPath()), "%2F"):
		return spec.Faultf("path", "a segment of the path holds a slash, at which the API server's proxy would split it; use url, or give the whole path as one template")
	}
	return nil
}

func (s *Service) path() string { return "/" + strings.TrimPrefix(string(s.Path), "/") }

// parseAddress never quotes the address in an error, since it may hold a password.
func parseAddress(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	isDots := func(segment string) bool { return segment == "." || segment == ".." }
	switch {
	case err != nil && !strings.Contains(text, "://"):
		return nil, errors.New("must start with http:// or https://")
	case err != nil || strings.Contains(text, " "):
		return nil, errors.New("is not well formed; write a space as %20 and a percent sign as %25")
	case strings.Contains(text, "#"):
		return nil, errors.New("has a fragment, which no server would see; remove it, or write the # as %23")
	case slices.ContainsFunc(strings.Split(address.Path, "/"), isDots):
		return nil, errors.New("has . or .. as a segment, which would lead to another path; remove it")
	}
	return address, nil
}

type headerValue string

// Validate refuses what would end the header and begin another.
func (v *headerValue) Validate() error {
	if !httpguts.ValidHeaderFieldValue(string(*v)) {
		return errors.New("a header's value cannot hold a line break or another control character; remove it, as with trim")
	}
	return nil
}

// Check demands one address, and one source of each credential.
func (e *Endpoint) Check(given spec.Given) error {
	switch {
	case given("url", "service") == 0:
		return errors.New("there is no address; give url or service")
	case given("url", "service") > 1:
		return spec.Faultf("service", "there are two addresses; give only one of url and service")
	case given("token", "tokenSecret", "username") > 1:
		return errors.New("there is more than one login; give only one of token, tokenSecret and username")
	case given("password", "passwordSecret") != given("username"):
		return errors.New("basic authentication takes username, and one of password and passwordSecret")
	case given("ca", "caSecret", "caConfigMap") > 1:
		return errors.New("there is more than one CA; give only one of ca, caSecret and caConfigMap")
	}
	return nil
}

// Validate checks the address, and refuses what would not arrive there.
func (e *Endpoint) Validate() error {
	switch {
	case !httpguts.ValidHeaderFieldValue(strings.TrimSpace(e.Token)):
		return spec.Faultf("token", "the token holds a line break or another control character; remove it")
	case strings.Contains(e.Username, ":"):
		return spec.Faultf("username", "the username cannot hold a colon; give the password in its own field")
	case e.CA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(e.CA)):
		return spec.Faultf("ca", "ca holds no certificate; give the text that starts with -----BEGIN CERTIFICATE-----, not a file's name")
	}
	for name := range e.Headers {
		if err := e.checkHeader(name); err != nil {
			return spec.Faultf("headers", "the header %q %v", name, err)
		}
	}
	switch {
	case e.Service == nil:
		return e.checkURL()
	case e.logsIn():
		return spec.Faultf("service", "the API server's proxy does not pass a token or a password on to a Service; use url")
	case e.CA != "" || e.CASecret != nil || e.CAConfigMap != nil:
		return spec.Faultf("service", "the API server's proxy does not check a Service's certificate; drop the CA, or use url")
	}
	return nil
}

func (e *Endpoint) logsIn() bool { return e.Token != "" || e.TokenSecret != nil || e.Username != "" }

func (e *Endpoint) checkHeader(given string) error {
	switch name := http.CanonicalHeaderKey(given); {
	case !httpguts.ValidHeaderFieldName(name):
		return errors.New("has a name that HTTP does not allow")
	case slices.Contains([]string{"Connection", "Content-Length", "Transfer-Encoding", "Upgrade"}, name):
		return errors.New("belongs to the connection, and cannot be set; remove it")
	case e.Service != nil && (name == "Authorization" || name == "Host" || strings.HasPrefix(name, "Impersonate-")):
		return errors.New("would be taken by the API server, and not passed on to the Service; use url")
	case name == "Authorization" && e.logsIn():
		return errors.New("is also set by the token or the username; give only one of them")
	}
	return nil
}

func (e *Endpoint) checkURL() error {
	address, err := parseAddress(string(e.URL))
	switch {
	case err != nil:
		return spec.Faultf("url", "the URL %v", err)
	case address.Scheme != "http" && address.Scheme != "https", address.Hostname() == "":
		return spec.Faultf("url", "the URL must start with http:// or https:// and a host")
	case address.User != nil:
		return spec.Faultf("url", "the URL holds a login, which would show wherever it does; use username and password")
	}
	return nil
}

// resolve reads the credentials, and makes them secret.
func (e *Endpoint) resolve(ctx context.Context, r Runner) (cluster.Endpoint, error) {
	at := cluster.Endpoint{URL: string(e.URL), Header: http.Header{}}
	if s := e.Service; s != nil {
		at.URL, at.Service = s.path(), &cluster.Service{Namespace: namespaceOr(s.Namespace, r), Name: s.Name, Port: s.Port, Scheme: s.Scheme}
	}
	token, tokenErr := e.TokenSecret.read(ctx, r, cluster.Secrets, e.Token)
	password, passwordErr := e.PasswordSecret.read(ctx, r, cluster.Secrets, e.Password)
	ca, secretErr := e.CASecret.read(ctx, r, cluster.Secrets, e.CA)
	ca, configMapErr := e.CAConfigMap.read(ctx, r, cluster.ConfigMaps, ca)
	if err := errors.Join(tokenErr, passwordErr, secretErr, configMapErr); err != nil {
		return at, err
	}
	at.CA, token = ca, strings.TrimSpace(token)
	switch {
	case !httpguts.ValidHeaderFieldValue(token):
		return at, fmt.Errorf("the key %s of the Secret %s holds more than one line, so it is no token", e.TokenSecret.Key, e.TokenSecret.Name)
	case token != "":
		at.Header.Set("Authorization", "Bearer "+token)
	case e.Username != "":
		at.Header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(e.Username+":"+password)))
	}
	for name, value := range e.Headers {
		at.Header.Add(name, string(value))
	}
	return at, r.Do(ctx, effect.Conceal(append(credentialsIn(at.Header), password)...))
}

// credentialsIn returns the secret values of headers, also without a first word such as Bearer.
func credentialsIn(header http.Header) (credentials []string) {
	for name, values := range header {
		if !spec.IsCredential(name) {
			continue
		}
		for _, value := range values {
			_, bare, _ := strings.Cut(value, " ")
			credentials = append(credentials, value, bare)
		}
	}
	return credentials
}

// describe returns what a saved plan binds of the endpoint. That has the source of each
// credential but not its value, which may be renewed between the plan and the run.
func (e *Endpoint) describe(r Runner, at cluster.Endpoint) map[string]any {
	described := map[string]any{"url": at.URL}
	if s := at.Service; s != nil {
		described = map[string]any{"service": s.Namespace + "/" + s.ProxyName(), "path": at.URL}
	}
	headers := map[string]any{}
	for name, values := range at.Header {
		switch {
		case !spec.IsCredential(name):
			headers[name] = strings.Join(slices.Sorted(slices.Values(values)), ", ")
		case e.TokenSecret == nil || name != "Authorization": // a snapshot has no Secrets to read
			headers[name] = "(secret)"
		}
	}
	if len(headers) > 0 {
		described["headers"] = headers
	}
	for name, text := range map[string]string{
		"username": e.Username, "ca": e.CA, "tokenSecret": e.TokenSecret.describe(r), "passwordSecret": e.PasswordSecret.describe(r),
		"caSecret": e.CASecret.describe(r), "caConfigMap": e.CAConfigMap.describe(r),
	} {
		if text != "" {
			described[name] = text
		}
	}
	return described
}
