package journal

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/proxy"
)

func labStore(t *testing.T) *Store { return storeAt(lab.Acquire(t).Config) }

func storeAt(config *rest.Config) *Store {
	return &Store{
		Namespace: "default", Secrets: corev1client.NewForConfigOrDie(config).Secrets("default"),
		Metadata: metadata.NewForConfigOrDie(config).Resource(cluster.Secrets.GVR()).Namespace("default"),
	}
}

func open(t *testing.T, s *Store) *Journal {
	t.Helper()
	j, err := s.Open(t.Context(), "one")
	must(t, err)
	return j
}

// flushed stores the records as one segment.
func flushed(t *testing.T, j *Journal, records ...Record) *Journal {
	t.Helper()
	must(t, appendAll(j, records...).Flush(t.Context()))
	return j
}

func parts(t *testing.T, s *Store) []corev1.Secret {
	t.Helper()
	list, err := s.Secrets.List(t.Context(), metav1.ListOptions{LabelSelector: runLabel})
	must(t, err)
	return list.Items
}

// bulky returns a record that does not compress into two Secrets.
func bulky() Record {
	noise := make([]byte, 2*partSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
	return wrote(nil, base64.StdEncoding.EncodeToString(noise))
}

func TestAStoredRunComesBackWholeAndIsExportedMasked(t *testing.T) {
	s := labStore(t)
	j := open(t, s)
	j.Secrets = knowing(marker)
	const beyondFloats = int64(1<<53 + 1)
	flushed(t, j, started(), wrote(beyondFloats, marker))
	flushed(t, j, wrote(beyondFloats, 0.5), ended(Succeeded))
	if diff := cmp.Diff(j.Whole()[1:], open(t, s).Whole()[1:], cmp.FilterPath(func(p cmp.Path) bool { return p.String() == "Prev" }, cmp.Ignore())); diff != "" {
		t.Error(diff)
	}
	export, err := s.Export(t.Context(), "one")
	must(t, err)
	if !bytes.Equal(export, Encode(j.Lines())) || bytes.Contains(export, []byte(marker)) {
		t.Errorf("%s", export)
	}
	_, err = Verify(export, nil)
	must(t, err)

	runs, err := s.Runs(t.Context())
	must(t, err)
	want := Summary{RunID: "one", Runbook: "move-web", Outcome: Succeeded, User: "ada", Ticket: "CHG-1", StartedAt: j.Lines()[0].Time, UpdatedAt: j.Lines()[3].Time, Changes: 1}
	want.ActiveSeconds = want.UpdatedAt.Sub(want.StartedAt).Seconds()
	if diff := cmp.Diff([]Summary{want}, runs); diff != "" {
		t.Error(diff)
	}
	must(t, s.Remove(t.Context(), "one"))
	if _, err := s.Export(t.Context(), "one"); !errors.Is(err, ErrNoRun) || len(parts(t, s)) > 0 {
		t.Errorf("after its removal: %v", err)
	}
}

func TestTheTimeBetweenProcessesIsNotActive(t *testing.T) {
	j, start := &Journal{RunID: "one"}, Now()
	add := func(second time.Duration, record Record) {
		record.Time = start.Add(second * time.Second)
		j.Append(record)
	}
	add(0, started())
	add(4, wrote(nil, "web")) // and then it is killed
	add(100, Record{Type: TookOver, Actor: &Actor{Action: "resume"}})
	add(102, ended(Succeeded))
	add(9000, Record{Type: TookOver, Actor: &Actor{Action: "rollback"}})
	add(9001, ended(Succeeded))
	if s := summarize(j.Lines()); s.ActiveSeconds != 7 || s.UpdatedAt.Sub(s.StartedAt) != 9001*time.Second {
		t.Errorf("got %+v", s)
	}
}

func TestALargeSegmentIsSplit(t *testing.T) {
	s := labStore(t)
	j := flushed(t, flushed(t, open(t, s), started(), bulky()), ended(Succeeded))
	if n := len(parts(t, s)); n != 4 || !bytes.Equal(Encode(open(t, s).Lines()), Encode(j.Lines())) {
		t.Errorf("it does not come back from its %d Secrets", n)
	}
}

func TestListsArePaged(t *testing.T) {
	l := lab.Acquire(t)
	for name, expire := range map[string]bool{"to their end": false, "until the server forgets its place": true} {
		t.Run(name, func(t *testing.T) {
			direct := storeAt(l.Config)
			j := flushed(t, open(t, direct), started())
			for i := range 3 {
				flushed(t, j, wrote(nil, strconv.Itoa(i)))
			}
			flushed(t, j, ended(Succeeded))

			var continued atomic.Int64
			var expired atomic.Bool
			p := proxy.Start(t, l.Kubeconfig, proxy.Hooks{Before: func(r *proxy.Request) proxy.Fault {
				if r.Verb != "list" || expired.Swap(false) {
					return nil
				}
				most := 32 << 20 / partSize
				if strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata") {
					most = 500
				}
				if limit, _ := strconv.Atoi(r.Query.Get("limit")); limit < 1 || limit > most {
					t.Errorf("%s has the limit %d, want 1 to %d", r, limit, most)
				}
				r.Query.Set("limit", "2")
				if r.Query.Has("continue") {
					continued.Add(1)
					if expire {
						expired.Store(true)
						return proxy.Status(http.StatusGone)
					}
				}
				return nil
			}})
			config, err := clientcmd.BuildConfigFromFlags("", p.Kubeconfig)
			must(t, err)
			config.QPS = -1
			s := storeAt(config)

			if got := Encode(open(t, s).Lines()); !bytes.Equal(got, Encode(j.Lines())) {
				t.Errorf("the run comes back as %s", got)
			}
			if runs, err := s.Runs(t.Context()); err != nil || len(runs) != 1 || runs[0].Outcome != Succeeded {
				t.Errorf("the history is %+v, %v", runs, err)
			}
			must(t, s.Remove(t.Context(), "one"))
			if left := len(parts(t, direct)); left > 0 || continued.Load() < 3 {
				t.Errorf("%d Secrets are left, after %d further pages", left, continued.Load())
			}
		})
	}
}

func TestAnIncompleteSegmentIsPassedOver(t *testing.T) {
	s := labStore(t)
	flushed(t, flushed(t, open(t, s), started()), bulky())
	must(t, s.Secrets.Delete(t.Context(), "runbook-one.000004", metav1.DeleteOptions{})) // as after a crash before its last piece
	flushed(t, open(t, s), ended(Abandoned))
	if lines := open(t, s).Lines(); len(lines) != 2 || lines[1].Type != Ended {
		t.Errorf("it has %d records", len(lines))
	}
}

func TestAWriterFindsThatItWasSuperseded(t *testing.T) {
	s := labStore(t)
	first := flushed(t, open(t, s), started())
	second := flushed(t, open(t, s), Record{Type: TookOver, Actor: &Actor{Action: "resume"}})
	for range 2 {
		if err := appendAll(first, wrote(nil, "late")).Flush(t.Context()); !errors.Is(err, ErrSuperseded) {
			t.Errorf("got %v", err)
		}
	}
	if got := Encode(open(t, s).Lines()); !bytes.Equal(got, Encode(second.Lines())) {
		t.Errorf("%s", got)
	}
}

// deaf stores a Secret, and reports a failure in place of the first answer.
type deaf struct {
	corev1client.SecretInterface
	failure error
}

func (d *deaf) Create(ctx context.Context, secret *corev1.Secret, options metav1.CreateOptions) (*corev1.Secret, error) {
	stored, err := d.SecretInterface.Create(ctx, secret, options)
	if d.failure != nil {
		err, d.failure = d.failure, nil
	}
	return stored, err
}

func TestALostAnswerStoresNothingTwice(t *testing.T) {
	s := labStore(t)
	secrets := &deaf{s.Secrets, errors.New("connection reset")}
	s.Secrets = secrets
	j := flushed(t, open(t, s), started())
	secrets.failure = apierrors.NewBadRequest("from a proxy")
	if err := appendAll(j, wrote(nil, "web")).Flush(t.Context()); !apierrors.IsBadRequest(err) {
		t.Fatalf("got %v", err)
	}
	flushed(t, j, ended(Succeeded))
	if got := Encode(open(t, s).Lines()); !bytes.Equal(got, Encode(j.Lines())) {
		t.Errorf("%s", got)
	}
}

func TestAJournalWithAHoleIsNotOpened(t *testing.T) {
	s := labStore(t)
	flushed(t, flushed(t, flushed(t, open(t, s), started()), wrote(nil, "web")), ended(Succeeded))
	must(t, s.Secrets.Delete(t.Context(), "runbook-one.000002", metav1.DeleteOptions{}))
	if _, err := s.Open(t.Context(), "one"); err == nil || !strings.Contains(err.Error(), "record 2 was removed") {
		t.Errorf("got %v", err)
	}
}

func TestAnEditedSealIsNotTrusted(t *testing.T) {
	text := appendAll(&Journal{RunID: "one", Store: &Store{}, Secrets: knowing(marker)}, started(), wrote(marker, "web")).queued().text
	must(t, new(Journal).restore(text))
	if err := new(Journal).restore(bytes.Replace(text, []byte(marker), []byte("other"), 1)); err == nil || !strings.Contains(err.Error(), "record 2 has lost its sealed values") {
		t.Errorf("got %v", err)
	}
}
