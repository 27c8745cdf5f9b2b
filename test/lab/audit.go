package lab

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"
)

// auditPolicy logs all that users ask, and of the machinery only the deletion
// of pods. A dry-run deletion or eviction says so in its body alone.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - {level: Metadata, users: ["system:kube-controller-manager"], verbs: [delete], resources: [{group: "", resources: [pods]}]}
  - {level: None, userGroups: ["` + machinery + `"]}
  - {level: None, users: ["system:apiserver"]}
  - {level: Request, verbs: [delete, deletecollection]}
  - {level: Request, resources: [{group: "", resources: [pods/eviction]}]}
  - {level: Metadata}
`

// Audit reads the API server's audit log. It holds the requests of every user,
// and none of the controllers, the scheduler, the stand-ins or the lab's own
// methods, apart from the pods that a controller deletes.
type Audit struct {
	file  string
	start Mark
}

// Mark is a place in the audit log.
type Mark int64

// Request is one answered request, or one watch that has begun.
type Request struct {
	Time                         time.Time
	User, UserAgent              string
	Verb, URI                    string
	Group, Resource, Subresource string // empty for discovery and the like
	Namespace, Name              string
	DryRun                       bool
	Code                         int
}

// String gives the request in one line, such as "patch nodes/worker-1 200".
func (r Request) String() string {
	object := path.Join(r.Resource, r.Namespace, r.Name, r.Subresource)
	if object == "" {
		object = r.URI
	}
	if r.DryRun {
		object += " (dry run)"
	}
	return fmt.Sprintf("%s %s %d", r.Verb, object, r.Code)
}

// Requests are in the order of their answers.
type Requests []Request

// Where keeps the requests that match.
func (rs Requests) Where(match func(Request) bool) Requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r Request) bool { return !match(r) })
}

// By keeps the requests whose user agent starts with prefix.
func (rs Requests) By(prefix string) Requests {
	return rs.Where(func(r Request) bool { return strings.HasPrefix(r.UserAgent, prefix) })
}

// Reads keeps the gets, lists and watches of resources.
func (rs Requests) Reads() Requests {
	return rs.Where(func(r Request) bool { return r.Resource != "" && r.isRead() })
}

// Writes keeps users' attempts to change an object, refused ones and dry runs
// included. Asking who one is or what one may do is not a write.
func (rs Requests) Writes() Requests {
	return rs.Where(func(r Request) bool {
		review := r.Group == "authorization.k8s.io" || r.Group == "authentication.k8s.io"
		return r.Resource != "" && !r.isRead() && !review && !r.byController()
	})
}

// Stored keeps the writes that were accepted and were no dry run.
func (rs Requests) Stored() Requests {
	return rs.Writes().Where(func(r Request) bool { return !r.DryRun && r.Code < 300 })
}

// TaintDeletions keeps the deletions of pods that a NoExecute taint caused.
func (rs Requests) TaintDeletions() Requests {
	return rs.Where(func(r Request) bool {
		// The taint eviction controller's client has had both names.
		return r.byController() &&
			(strings.HasSuffix(r.UserAgent, "/node-controller") || strings.HasSuffix(r.UserAgent, "/taint-eviction-controller"))
	})
}

func (r Request) isRead() bool       { return r.Verb == "get" || r.Verb == "list" || r.Verb == "watch" }
func (r Request) byController() bool { return r.User == "system:kube-controller-manager" }

// Mark returns the log's present end.
func (a *Audit) Mark() Mark {
	info, err := os.Stat(a.file)
	if err != nil {
		return 0 // the first request creates the file
	}
	return Mark(info.Size())
}

// All returns the requests since the lab was started or acquired.
func (a *Audit) All(t testing.TB) Requests {
	t.Helper()
	return a.Since(t, a.start)
}

// Writes is short for All(t).Writes().
func (a *Audit) Writes(t testing.TB) Requests {
	t.Helper()
	return a.All(t).Writes()
}

// Since returns the requests that arrived after mark.
func (a *Audit) Since(t testing.TB, mark Mark) Requests {
	t.Helper()
	// A client can have its answer before the log does, so wait for the
	// requests that have arrived. A killed API server never answers its last.
	end := a.Mark()
	var requests Requests
	err := poll(context.Background(), 5*time.Second, func(context.Context) (err error) {
		requests, err = a.read(mark, end)
		return err
	})
	if !errors.Is(err, errUnanswered) {
		must(t, err)
	}
	return requests
}

var errUnanswered = errors.New("a request has no answer yet")

// read returns the answered requests among those that arrived between two marks.
func (a *Audit) read(from, to Mark) (Requests, error) {
	if from == to {
		return nil, nil
	}
	file, err := os.Open(a.file)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Seek(int64(from), io.SeekStart); err != nil {
		return nil, err
	}
	var requests Requests
	open := map[string]bool{}
	lines := bufio.NewReader(file)
	for at := from; at < to || len(open) > 0; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return requests, errUnanswered
		} else if err != nil {
			return nil, err
		}
		var event auditEvent
		// A mark can fall inside a line that is being written.
		if err := json.Unmarshal(line, &event); err != nil && at != from {
			return nil, fmt.Errorf("%s, byte %d: %w", a.file, at, err)
		}
		if event.Stage == "RequestReceived" && at < to {
			open[event.AuditID] = true
		} else if open[event.AuditID] {
			delete(open, event.AuditID)
			requests = append(requests, event.request())
		}
		at += Mark(len(line))
	}
	return requests, nil
}

type auditEvent struct {
	AuditID, Stage, RequestURI, Verb, UserAgent string
	RequestReceivedTimestamp                    time.Time

	User           struct{ Username string }
	ObjectRef      struct{ APIGroup, Resource, Subresource, Namespace, Name string }
	ResponseStatus struct{ Code int }
	RequestObject  struct {
		DryRun        []string
		DeleteOptions struct{ DryRun []string }
	}
}

func (e auditEvent) request() Request {
	_, rawQuery, _ := strings.Cut(e.RequestURI, "?")
	query, _ := url.ParseQuery(rawQuery)
	return Request{
		Time: e.RequestReceivedTimestamp, User: e.User.Username, UserAgent: e.UserAgent, Verb: e.Verb, URI: e.RequestURI,
		Group: e.ObjectRef.APIGroup, Resource: e.ObjectRef.Resource, Subresource: e.ObjectRef.Subresource,
		Namespace: e.ObjectRef.Namespace, Name: e.ObjectRef.Name, Code: e.ResponseStatus.Code,
		DryRun: query.Has("dryRun") || len(e.RequestObject.DryRun) > 0 || len(e.RequestObject.DeleteOptions.DryRun) > 0,
	}
}
