package spec_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
)

// request is a runbook with the parameter v, and with those fields of an http step on line 8.
func request(fields string) string {
	return "params: {v: {type: string}}\nsteps:\n- name: Ask\n  readOnly: true\n  http: {" + fields + "}"
}

func TestATemplateKeepsToItsPlaceInAURL(t *testing.T) {
	for _, test := range []struct{ url, value, want string }{
		{"${{ params.v }}", "https://a.test/b/c?d=e&f", "https://a.test/b/c?d=e&f"},
		{"${{ params.v }}/api", "https://a.test/b/", "https://a.test/b/api"},
		{"https://${{ params.v }}/api", "[::1]:8443", "https://[::1]:8443/api"},
		{"https://a.test/${{ params.v }}/x", "b/c?d#e f%", "https://a.test/b%2Fc%3Fd%23e%20f%25/x"},
		{"https://a.test/x${{ params.v }}", "", "https://a.test/x"},
		{"https://a.test?q=${{ params.v }}&r=1", "a&b=c#d +", "https://a.test?q=a%26b%3Dc%23d%20%2B&r=1"},
	} {
		trip := must(run(request(fmt.Sprintf("url: %q", test.url)), "v="+test.value))(t)
		wantEqual(t, trip.tasks[0].Action.(*step.HTTP).URL, spec.URL(test.want))
	}
}

func TestARequestThatWouldGoAstrayIsRefusedAtItsPlace(t *testing.T) {
	const url, service = "url: 'https://a.test', ", "service: {name: web}, "
	for _, test := range []struct{ fields, value, want string }{
		{"url: 'https://${{ params.v }}.a.test'", "b.test/", "stands in the host"},
		{"url: 'https://a.test${{ params.v }}'", "@b.test", "stands in the host"},
		{"url: 'https://a.test/things/${{ params.v }}'", "", "would drop a segment"},
		{"url: 'https://a.test/things/${{ params.v }}/x'", "..", "has . or .. as a segment"},
		{"url: 'https://a.test/${{ params.v }}'", "../x", "has . or .. as a segment"},
		{"url: '${{ params.v }}/x'", "https://a.test/#", "has a fragment"},
		{"url: '${{ params.v }}'", "a.test:9090", "must start with http://"},
		{"url: 'https://ann:pw@a.test'", "", "use username and password"},
		{"service: {name: web, path: '/things/${{ params.v }}'}", "a/b", "the API server's proxy would split it"},
		{"service: {name: web, path: '${{ params.v }}'}", "/%2e%2e/x", "has . or .. as a segment"},
		{"service: {name: '${{ params.v }}'}", "web/../x", "is not a Service's name"},
		{url + "headers: {X-Note: '${{ params.v }}'}", "a\r\nX-Admin: yes", "8:51 … cannot hold a line break"},
		{url + "headers: {'X Note': a}", "", "a name that HTTP does not allow"},
		{url + "token: a, headers: {authorization: b}", "", "give only one"},
		{url + "token: a, username: b, password: c", "", "more than one login"},
		{url + "username: b", "", "basic authentication takes"},
		{url + "ca: ca.crt", "", "holds no certificate"},
		{url + "body: x", "", "needs a method"},
		{url + "expect: 20", "", "20 is not the status"},
		{url + "expect: 4xx", "", "write status in 400..499"},
		{url + "expect: []", "", "nothing would pass"},
		{url + "expect: stauts == 200", "", `did you mean "status"?`},
		{service + "token: '${{ params.v }}'", "a", "does not pass a token"},
		{service + "headers: {Authorization: a}", "", "would be taken by the API server"},
		{service + "caSecret: {name: a, key: b}", "", "does not check a Service's certificate"},
		{service + url, "", "two addresses"},
		{"method: GET", "", "no address"},
	} {
		_, err := run(request(test.fields), "v="+test.value)
		wantFaults(t, err, "test.yaml:8: … "+test.want)
	}
}

func TestWhatACredentialIsMadeOfIsSecret(t *testing.T) {
	for fields, want := range map[string]struct{ Param, File bool }{
		"token: '${{ params.v }}'":                          {Param: true},
		"headers: {X-Api-Key: 'k ${{ trim(params.v) }}'}":   {Param: true},
		"token: written":                                    {File: true},
		"username: '${{ params.v }}', password: written":    {File: true},
		"headers: {Cookie: '${{ \"written\" }}'}":           {File: true},
		"headers: {Idempotency-Key: '${{ params.v }}'}":     {},
		"tokenSecret: {name: '${{ params.v }}', key: text}": {},
	} {
		r := must(parse(request("url: 'https://a.test', " + fields)))(t)
		if r.Params[0].Secret != want.Param || slices.Contains(r.Sensitive, r.Root) != want.File {
			t.Errorf("with %s, the parameter's secrecy is %t and the secret files are %q; want %+v", fields, r.Params[0].Secret, r.Sensitive, want)
		}
	}
}

func TestAFaultDoesNotQuoteALineWithAToken(t *testing.T) {
	for _, url := range []string{"nowhere", "'${{ params.v }}'"} {
		_, err := run(request("token: open-sesame, url: "+url), "v=nowhere")
		if err == nil || strings.Contains(err.Error(), "open-sesame") {
			t.Errorf("with the URL %s, got %v", url, err)
		}
	}
}
