package journal

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"
)

const (
	secretType        = "runbook.dev/journal"
	runLabel          = "runbook.dev/run"
	partAnnotation    = "runbook.dev/part"  // the Secret's number within its run
	pieceAnnotation   = "runbook.dev/piece" // "2/3": its place within its segment
	summaryAnnotation = "runbook.dev/summary"
	dataKey           = "records.gz"

	// partSize keeps a Secret well below the 1 MiB limit.
	partSize = 768 << 10
	// How many Secrets a page of a list holds: with their data, at most 24 MiB.
	dataPage, metadataPage = 32, 500
)

var (
	// ErrSuperseded says that another process has written to the run since.
	ErrSuperseded = errors.New("another process has taken this run over")
	// ErrNoRun says that the store has no run of that id.
	ErrNoRun = errors.New("no such run")
)

// A Store keeps journals as immutable Secrets in one namespace. Each flush is a
// segment: one gzip stream, in as many Secrets as it takes.
type Store struct {
	Namespace string
	Secrets   corev1client.SecretInterface
	// Metadata lists the same Secrets without their data.
	Metadata metadata.ResourceInterface
}

type segment struct {
	text    []byte
	last    int // the seq of its last record
	summary Summary
}

// put stores a segment from part number first on, and returns the parts that it took.
func (s *Store) put(ctx context.Context, run string, first int, segment *segment) (parts []*corev1.Secret, _ error) {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // a valid level
	_, _ = writer.Write(segment.text)                         // to memory
	summary, err := json.Marshal(segment.summary)
	if err = errors.Join(err, writer.Close()); err != nil {
		return nil, err
	}
	pieces := slices.Collect(slices.Chunk(packed.Bytes(), partSize))
	for i, piece := range pieces {
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Name:   fmt.Sprintf("runbook-%s.%06d", run, first+i),
				Labels: map[string]string{runLabel: run},
				Annotations: map[string]string{
					partAnnotation:  strconv.Itoa(first + i),
					pieceAnnotation: fmt.Sprintf("%d/%d", i+1, len(pieces)),
				},
			},
			Type: secretType, Immutable: new(true), Data: map[string][]byte{dataKey: piece},
		}
		if i == len(pieces)-1 {
			secret.Annotations[summaryAnnotation] = string(summary)
		}
		if err := s.create(ctx, secret); err != nil {
			return nil, fmt.Errorf("writing the journal to namespace %s: %w", s.Namespace, err)
		}
		parts = append(parts, secret)
	}
	return parts, nil
}

// create is safe to repeat: finding our own content there is a success.
func (s *Store) create(ctx context.Context, secret *corev1.Secret) error {
	return persist(ctx, func() error {
		_, err := s.Secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: "runbook"})
		if !apierrors.IsAlreadyExists(err) {
			return err
		}
		existing, err := s.Secrets.Get(ctx, secret.Name, metav1.GetOptions{})
		if err == nil && !bytes.Equal(existing.Data[dataKey], secret.Data[dataKey]) {
			return ErrSuperseded
		}
		return err
	})
}

// persist repeats a request for about half a minute while its failure may pass.
func persist(ctx context.Context, request func() error) error {
	backoff := retry.DefaultBackoff
	backoff.Duration, backoff.Factor, backoff.Steps = 100*time.Millisecond, 1.7, 11
	return retry.OnError(backoff, func(err error) bool {
		var status apierrors.APIStatus
		if errors.As(err, &status) {
			return status.Status().Code >= 500 || apierrors.IsConflict(err)
		}
		return ctx.Err() == nil && !errors.Is(err, ErrSuperseded)
	}, request)
}

func partOf(object metav1.Object) int {
	n, _ := strconv.Atoi(object.GetAnnotations()[partAnnotation]) // not ours if 0
	return n
}

// listParts lists Secrets page by page, and sorts them by part number. If the
// server forgets its place, they are asked for again in one piece.
func listParts[Part metav1.Object, List runtime.Object](ctx context.Context,
	page func(context.Context, metav1.ListOptions) (List, error), selector string, limit int64,
) ([]Part, error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return page(ctx, options)
	})
	list, _, err := pages.List(ctx, metav1.ListOptions{LabelSelector: selector, Limit: limit})
	if err != nil {
		return nil, err
	}
	var parts []Part
	err = meta.EachListItem(list, func(item runtime.Object) error {
		parts = append(parts, item.(Part))
		return nil
	})
	slices.SortFunc(parts, func(a, b Part) int { return cmp.Compare(partOf(a), partOf(b)) })
	return parts, err
}

// parts returns a run's Secrets, in order.
func (s *Store) parts(ctx context.Context, run string) ([]*corev1.Secret, error) {
	parts, err := listParts[*corev1.Secret](ctx, s.Secrets.List, runLabel+"="+run, dataPage)
	if err != nil {
		return nil, fmt.Errorf("reading the journal in namespace %s: %w", s.Namespace, err)
	}
	return parts, nil
}

// unpack returns the text of all the segments that can be read, and the first fault. One
// that a crash left incomplete is passed over: nothing was done on the strength of it.
func unpack(parts []*corev1.Secret) (text []byte, fault error) {
	var packed []byte
	for _, secret := range parts {
		var piece, of int
		if _, err := fmt.Sscanf(secret.Annotations[pieceAnnotation], "%d/%d", &piece, &of); err != nil {
			fault = cmp.Or[error](fault, &Fault{Problem: fmt.Sprintf("secret %s/%s is not a part of a journal: %v", secret.Namespace, secret.Name, err)})
			continue
		}
		if piece == 1 {
			packed = nil
		}
		packed = append(packed, secret.Data[dataKey]...)
		if piece < of {
			continue
		}
		unpacked, err := gunzip(packed)
		if err != nil {
			fault = cmp.Or[error](fault, &Fault{Problem: fmt.Sprintf("secret %s/%s is damaged: %v", secret.Namespace, secret.Name, err)})
			continue
		}
		text = append(text, unpacked...)
	}
	return text, fault
}

func gunzip(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

// Open returns a run's journal, which is empty if the run is new.
func (s *Store) Open(ctx context.Context, run string) (*Journal, error) {
	j, err := s.Salvage(ctx, run)
	if err == nil && j.Damage != nil {
		return nil, fmt.Errorf("the journal of run %[1]s cannot be trusted: %[2]w. Put its Secrets back from a backup, or close the run with `runbook abandon %[1]s`", run, j.Damage)
	}
	return j, err
}

// Export returns a run's chain as JSON Lines, as it is, without its seals.
func (s *Store) Export(ctx context.Context, run string) ([]byte, error) {
	parts, err := s.parts(ctx, run)
	if err != nil {
		return nil, err
	}
	text, err := unpack(parts)
	if err == nil && len(text) == 0 {
		err = s.NoRun(run)
	}
	var chain []byte
	for line := range bytes.Lines(text) {
		if !bytes.HasPrefix(line, []byte(sealPrefix)) {
			chain = append(chain, line...)
		}
	}
	return chain, err
}

// NoRun returns the error for a run that is not in the store.
func (s *Store) NoRun(run string) error {
	return fmt.Errorf("%w: %s is not in namespace %s; `runbook history` lists the runs, and --state-namespace says where to look", ErrNoRun, run, s.Namespace)
}

// Runs returns the summary of every run, oldest first.
func (s *Store) Runs(ctx context.Context) ([]Summary, error) { return s.summaries(ctx, runLabel) }

// RunsOf is Runs for those with one of the ids.
func (s *Store) RunsOf(ctx context.Context, ids ...string) ([]Summary, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return s.summaries(ctx, fmt.Sprintf("%s in (%s)", runLabel, strings.Join(ids, ",")))
}

// Run returns the summary of one run, or nil if the store has none of that id.
func (s *Store) Run(ctx context.Context, id string) (*Summary, error) {
	runs, err := s.RunsOf(ctx, id)
	if len(runs) == 0 {
		return nil, err
	}
	return &runs[0], nil
}

func (s *Store) summaries(ctx context.Context, selector string) ([]Summary, error) {
	parts, err := listParts[metav1.Object](ctx, s.Metadata.List, selector, metadataPage)
	if err != nil {
		return nil, fmt.Errorf("listing the runs in namespace %s: %w", s.Namespace, err)
	}
	runs, seen := []Summary{}, map[string]bool{}
	for _, part := range slices.Backward(parts) {
		var summary Summary
		if run := part.GetLabels()[runLabel]; !seen[run] && json.Unmarshal([]byte(part.GetAnnotations()[summaryAnnotation]), &summary) == nil {
			runs, seen[run] = append(runs, summary), true
		}
	}
	slices.SortFunc(runs, func(a, b Summary) int { return a.StartedAt.Compare(b.StartedAt) })
	return runs, nil
}

// Remove deletes a run, its last part last, so that a run that is half removed
// still shows as ended.
func (s *Store) Remove(ctx context.Context, run string) error {
	parts, err := listParts[metav1.Object](ctx, s.Metadata.List, runLabel+"="+run, metadataPage)
	if err != nil {
		return fmt.Errorf("removing run %s: %w", run, err)
	}
	for _, part := range parts {
		if err := s.Secrets.Delete(ctx, part.GetName(), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("removing run %s: %w", run, err)
		}
	}
	return nil
}
