// Package notify tells webhooks what becomes of a run. It never holds the run up, and never
// shows a receiver's URL, which is all that it takes to post there.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/runbook/runbook/engine/internal/backoff"
)

const (
	// attemptTimeout bounds one request, of which a message gets attempts.
	attemptTimeout = 10 * time.Second
	attempts       = 3
	// turnWait is how long a message waits for the one before it, so that they arrive in order.
	turnWait = time.Second
	// exitWait is how long Close waits for all that is under way.
	exitWait = 4 * time.Second
)

// Check fails for what is not a receiver's URL.
func Check(address string) error {
	parsed, err := url.Parse(address)
	if err != nil || strings.ContainsFunc(address, unicode.IsSpace) || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return errors.New("it is not a URL that starts with https:// or http://, and has no spaces")
	}
	return nil
}

// A Notifier posts messages to all its receivers. Send and Close are for one goroutine.
type Notifier struct {
	receivers []*receiver
	failed    func(error)
	client    *http.Client
	sending   sync.WaitGroup
	// closing ends when Close is called, and life when that has waited long enough.
	closing, life context.Context
	hurry         context.CancelFunc
	end           context.CancelCauseFunc
}

type receiver struct {
	address string
	// last is closed when the latest message has been dealt with.
	last chan struct{}
}

// New returns a notifier that calls failed, from any goroutine, for each message that it gives up.
func New(addresses []string, failed func(error)) *Notifier {
	n := &Notifier{failed: failed, client: &http.Client{
		Timeout: attemptTimeout,
		// A redirect would turn the POST into a GET, or carry the URL elsewhere as its referrer.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	n.life, n.end = context.WithCancelCause(context.Background())
	n.closing, n.hurry = context.WithCancel(context.Background())
	for _, address := range addresses {
		idle := make(chan struct{})
		close(idle)
		n.receivers = append(n.receivers, &receiver{address: address, last: idle})
	}
	return n
}

// Send returns at once.
func (n *Notifier) Send(m Message) {
	body, _ := json.Marshal(m) // it is plain data
	for i, r := range n.receivers {
		before, done := r.last, make(chan struct{})
		r.last = done
		n.sending.Go(func() {
			defer close(done)
			select {
			case <-before:
			case <-time.After(turnWait):
			}
			if err := n.deliver(r.address, body); err != nil {
				n.failed(fmt.Errorf("receiver %d of --notify was not told of the %s: %w", i+1, m.Event, err))
			}
		})
	}
}

// Close waits a little for the messages that are under way, and gives the rest up.
func (n *Notifier) Close() {
	n.hurry()
	timer := time.AfterFunc(exitWait, func() { n.end(errors.New("it had not answered when the process ended")) })
	defer timer.Stop()
	n.sending.Wait()
}

// deliver tries again only where the message has surely not been taken.
func (n *Notifier) deliver(address string, body []byte) error {
	for attempt := 1; ; attempt++ {
		status, err := n.post(address, body)
		if err == nil && status/100 == 2 {
			return nil
		}
		passing := status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || isDial(err)
		if err == nil {
			err = fmt.Errorf("it answered %d %s", status, http.StatusText(status))
		}
		if !passing || attempt == attempts || backoff.Sleep(n.patienceWith(status), time.Duration(attempt)*time.Second) != nil {
			return withoutAddress(err, address)
		}
	}
}

// patienceWith returns how long a receiver that gave that status is tried again. One that is down
// does not hold up the exit. One that is only busy must still hear of the end, which is sent
// just before Close.
func (n *Notifier) patienceWith(status int) context.Context {
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		return n.life
	}
	return n.closing
}

func (n *Notifier) post(address string, body []byte) (status int, _ error) {
	req, err := http.NewRequestWithContext(n.life, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := n.client.Do(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}

func isDial(err error) bool {
	failure, is := errors.AsType[*net.OpError](err)
	return is && failure.Op == "dial"
}

// withoutAddress returns the innermost cause, since the errors around it quote the URL. It leaves
// out what that quotes of a malformed answer, which may repeat the request.
func withoutAddress(err error, address string) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	parsed, _ := url.Parse(address) // it has been checked
	cause, _, _ := strings.Cut(err.Error(), `"`)
	return errors.New(strings.ReplaceAll(strings.TrimRight(cause, ": "), parsed.Hostname(), "its host"))
}
