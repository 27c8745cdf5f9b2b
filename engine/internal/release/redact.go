package release

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// withheld replaces the text of an error that may quote values. The cause stays
// for errors.Is and errors.As, and must not be printed.
type withheld struct {
	text  string
	cause error
}

func (e *withheld) Error() string { return e.text }
func (e *withheld) Unwrap() error { return e.cause }

var (
	templatePosition = regexp.MustCompile(`[\w./-]+/templates/[\w./-]+(:\d+){0,2}`)
	schemaPosition   = regexp.MustCompile(`(?m)^\s*- at '([^']*)':`)
)

// renderError keeps only the positions from a failure to render. A template can
// put a value into its message in any form, so no filter would be safe.
func renderError(err error) error {
	if clusterFault(err) {
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
			return fmt.Errorf("a lookup in the chart failed: %w", status)
		}
		return &withheld{"a lookup in the chart could not reach the cluster", err}
	}
	text := "the chart does not render"
	if matches := schemaPosition.FindAllStringSubmatch(err.Error(), -1); matches != nil {
		var paths []string
		for _, match := range matches {
			paths = append(paths, "/"+strings.TrimPrefix(match[1], "/"))
		}
		text = "the chart's schema refuses the values at " + summarize(slices.Compact(paths))
	} else if position := templatePosition.FindString(err.Error()); position != "" {
		text += " at " + position
	}
	return &withheld{text + " (`helm template` gives the reason, which may quote values)", err}
}

// clusterFault reports whether err came from a request rather than from the chart.
func clusterFault(err error) bool {
	_, refused := errors.AsType[*apierrors.StatusError](err)
	_, unreached := errors.AsType[*url.Error](err)
	return refused || unreached
}

// redactor holds the strings to take out of the messages of Helm and the server.
type redactor []string

// Strings shorter than this occur in any sentence.
const shortestSecret = 4

func (up *Upgrade) redactor() redactor {
	return newRedactor(up.From.Ref, slices.Concat(up.stored.all(), up.next.all()), up.From.record.Config, up.Values)
}

func newRedactor(ref Ref, objects []object, values ...map[string]any) redactor {
	var r redactor
	var collect func(any)
	collect = func(value any) {
		switch value := value.(type) {
		case map[string]any:
			for _, item := range value {
				collect(item)
			}
		case []any:
			for _, item := range value {
				collect(item)
			}
		case float64:
			collect(strconv.FormatFloat(value, 'f', -1, 64))
		case string:
			if len(value) < shortestSecret || value == ref.Name || value == ref.Namespace {
				return
			}
			quoted := strconv.Quote(value)
			r = append(r, value, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(value)))
			if plain, err := base64.StdEncoding.DecodeString(value); err == nil && len(plain) >= shortestSecret {
				r = append(r, string(plain))
			}
		}
	}
	for _, v := range values {
		collect(v)
	}
	for _, o := range objects {
		if o.GetKind() == "Secret" {
			collect(o.Object["data"])
			collect(o.Object["stringData"])
		}
	}
	// Longest first, or a value inside another would leave the rest of that one.
	slices.SortFunc(r, func(a, b string) int { return len(b) - len(a) })
	return r
}

func (r redactor) clean(err error) error {
	if err == nil {
		return nil
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsInvalid(status) {
		if fields := invalidFields(status); len(fields) > 0 {
			return &withheld{"the server refuses " + summarize(fields) + "; correct the values", err}
		}
	}
	var pairs []string
	for _, secret := range r {
		pairs = append(pairs, secret, "[redacted]")
	}
	return &withheld{strings.NewReplacer(pairs...).Replace(mistypedValue.ReplaceAllString(err.Error(), "")), err}
}

// mistypedValue matches the dump of a value that server-side apply cannot type.
var mistypedValue = regexp.MustCompile(`(?s), got &.*`)

var patchFault = regexp.MustCompile(`unknown field "[^"]*"|Go struct field [\w.]+`)

// invalidFields names what the server refuses. Its own message quotes the value,
// and for a malformed patch the whole object.
func invalidFields(status *apierrors.StatusError) []string {
	if status.ErrStatus.Details == nil {
		return nil
	}
	var fields []string
	for _, cause := range status.ErrStatus.Details.Causes {
		switch {
		case cause.Field == "patch":
			fields = append(fields, cmp.Or(strings.TrimPrefix(patchFault.FindString(cause.Message), "Go struct "), "a field of the wrong type"))
		case cause.Field != "":
			fields = append(fields, fmt.Sprintf("%s (%s)", cause.Field, cause.Type))
		}
	}
	return slices.Compact(fields)
}
