package notify

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestUsersTextIsNoMentionAndNoLink(t *testing.T) {
	for _, hostile := range []string{
		"<!channel>", "<@U123>", "@here @all", "<https://evil.example|the report>", "[the report](https://evil.example)",
		"` <!everyone> `", "a\n\n# @channel", "\u202e@channel", strings.Repeat("@channel ", 500),
	} {
		got := Compose("Run %s.", hostile)
		quoted := strings.TrimSuffix(strings.TrimPrefix(got, "Run `"), "`.")
		if active := regexp.MustCompile("[<>`\n\u202e]|@\\w|]\\(|://").FindString(quoted); active != "" || len(got) > 1000 {
			t.Errorf("%q gave %q, with %q", hostile, got, active)
		}
	}
}

// send has one message posted, and returns what failed.
func send(address string) (failures []string) {
	n := New([]string{address}, func(err error) { failures = append(failures, err.Error()) })
	n.Send(Message{Event: End, Text: "done"})
	n.Close()
	return failures
}

func TestAFailureNamesItsCauseAndNeverTheURL(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	for want, answer := range map[string]http.HandlerFunc{
		"it answered 404 Not Found": http.NotFound,
		"it answered 307": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		},
		"had not answered": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body) // only then does the server see the client go
			<-r.Context().Done()
		},
		"failed to parse Location header": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", "https://chat:port"+r.URL.Path)
			w.WriteHeader(http.StatusMovedPermanently)
		},
		"connection refused": nil,
	} {
		receiver := httptest.NewServer(answer)
		if answer == nil {
			receiver.Close()
		}
		failures := strings.Join(send(receiver.URL+"/hooks/sesame"), "\n")
		if !strings.Contains(failures, want) || strings.Contains(failures, "sesame") || strings.Contains(failures, "127.0.0.1") {
			t.Errorf("got %q, want %q", failures, want)
		}
		receiver.Close()
	}
}

func TestMessagesArriveInOrderAndAPassingFaultIsSatOut(t *testing.T) {
	events := make(chan Event, 10)
	var failed atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m Message
		if err := json.NewDecoder(r.Body).Decode(&m); err != nil || r.Header.Get("Content-Type") != "application/json" {
			t.Errorf("%v in a body of type %s", err, r.Header.Get("Content-Type"))
		}
		if m.Event == End && !failed.Swap(true) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		events <- m.Event
	}))
	defer receiver.Close()
	n := New([]string{receiver.URL}, func(err error) { t.Error(err) })
	defer n.Close()
	want := []Event{Start, Approval, Rollback, End}
	for _, event := range want {
		n.Send(Message{Event: event})
	}
	if got := []Event{<-events, <-events, <-events, <-events}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestTheLastMessageOutlastsARateLimit(t *testing.T) {
	var requests atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer receiver.Close()
	if failures := send(receiver.URL); failures != nil || requests.Load() != 2 {
		t.Errorf("got %q after %d requests", failures, requests.Load())
	}
}
