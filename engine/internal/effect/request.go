package effect

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// MaxBody is the most bytes of an answer's body that later steps see.
const MaxBody = 1 << 20

const (
	bodyCut = "\n[cut: the body is longer than 1 MiB]"
	// lookahead is how far a body is read past its cut, to see whether that is inside a secret.
	lookahead = 4 << 10
)

// plannedAnswer has the one header that every server sends, so that steps can compute with it.
var plannedAnswer = cluster.Response{
	Status: http.StatusOK, Header: http.Header{"Date": {"Thu, 01 Jan 1970 00:00:00 GMT"}}, Body: []byte(NotKnownYet),
}

// Conceal is the work of keeping values out of every output from now on.
func Conceal(values ...string) Work {
	return func(_ context.Context, s *Step) error {
		for _, value := range values {
			s.Secrets.Add(value)
		}
		return nil
	}
}

// A Verdict says what is wrong with an answer, or "".
type Verdict func(Outputs) (fault string, _ error)

// A Request is the action of sending one HTTP request.
type Request struct {
	cluster.Request
	// Spec is that of its Action.
	Spec map[string]any
	// Expect judges the answer. Until, if set, has the request repeated until both pass.
	Expect, Until Verdict
}

// Work is the work of sending the request. It fills in the outputs.
func (r Request) Work(outputs *Outputs) Work {
	return func(ctx context.Context, s *Step) error {
		r.ReadOnly, r.Limit = s.ReadOnly, MaxBody+lookahead
		action := Action{
			Kind: "http", What: r.what(), Spec: r.Spec,
			Planned: outputsOf(&plannedAnswer, s.Secrets),
			Call:    func(ctx context.Context, w Writer) (Outputs, error) { return r.send(ctx, w, s.Secrets) },
		}
		if r.Until != nil {
			action.Until = func(given Outputs) (string, error) { return r.judge(r.Until, given, s.Secrets) }
		}
		if service := r.Service; service != nil {
			action.Object, action.Requires, action.Offers = service.Ref(), []cluster.Access{service.Access(r.Method)}, service.AllAccess()
		}
		return action.Work(outputs)(ctx, s)
	}
}

func (r Request) what() string { return r.Method + " " + r.String() }

func (r Request) send(ctx context.Context, w Writer, secrets *journal.Secrets) (Outputs, error) {
	answer, err := w.Request(ctx, r.Request)
	if failure, is := errors.AsType[*cluster.RequestError](err); is && !failure.Sent {
		return nil, fmt.Errorf("%s: %w: %w", r.what(), ErrNotBegun, shorten(err, secrets))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.what(), shorten(err, secrets))
	}
	outputs := outputsOf(answer, secrets)
	fault, err := r.judge(r.Expect, outputs, secrets)
	switch {
	case fault == "":
		return outputs, err
	case answer.Redirect() != "":
		const rule = "only a readOnly request follows a redirect, and only within its own address"
		return outputs, fmt.Errorf("%s\nIt redirects to %s; %s", fault, excerpt(answer.Redirect(), secrets), rule)
	}
	return outputs, errors.New(fault)
}

func outputsOf(answer *cluster.Response, secrets *journal.Secrets) Outputs {
	const unreadable = string(unicode.ReplacementChar)
	body := strings.ToValidUTF8(string(answer.Body), unreadable)
	// Making it valid may have lengthened or shortened it.
	if len(body) > MaxBody || len(answer.Body) > MaxBody {
		body = secrets.Head(body, min(MaxBody-len(bodyCut), len(body)-1)) + bodyCut
	}
	headers := map[string]any{}
	for name, values := range answer.Header {
		headers[name] = strings.ToValidUTF8(strings.Join(values, ", "), unreadable)
	}
	return Outputs{"status": int64(answer.Status), "headers": headers, "body": body}
}

// judge gives a verdict's fault or error, with what the answer was.
func (r Request) judge(verdict Verdict, given Outputs, secrets *journal.Secrets) (string, error) {
	fault, err := verdict(given)
	if fault == "" && err == nil {
		return "", nil
	}
	answer := fmt.Sprintf("the answer has the status %d and no body", given["status"])
	if body := excerpt(given["body"].(string), secrets); body != "" {
		answer = fmt.Sprintf("the answer has the status %d and the body: %s", given["status"], body)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w; %s", r.what(), shorten(err, secrets), answer)
	}
	return fmt.Sprintf("%s: %s; %s", r.what(), fault, answer), nil
}

// excerpt returns the start of a stranger's text, on one line and fit to print. It masks
// first, since a secret that is cut or respelt would not be known again.
func excerpt(text string, secrets *journal.Secrets) string {
	const most = 400
	shown := secrets.Mask(text)
	if len(shown) > most {
		shown = secrets.Head(shown, most) + "…"
	}
	unprintable := func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(shown, " "), unprintable), " ")
}

// A shortError is an error whose text is an excerpt.
type shortError struct {
	cause error
	text  string
}

func shorten(err error, secrets *journal.Secrets) error {
	return shortError{err, excerpt(err.Error(), secrets)}
}

func (e shortError) Error() string { return e.text }

func (e shortError) Unwrap() error { return e.cause }
