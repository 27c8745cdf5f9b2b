package journal

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Salvage is Open for a journal that may be damaged. It then holds the records that can
// still be read, and serves only to close its run.
func (s *Store) Salvage(ctx context.Context, run string) (*Journal, error) {
	parts, err := s.parts(ctx, run)
	if err != nil {
		return nil, err
	}
	j := &Journal{RunID: run, Store: s, parts: parts}
	text, fault := unpack(parts)
	j.Damage = cmp.Or(fault, j.restore(text))
	if j.Damage == nil {
		return j, nil
	}
	j.lines = readable(text)
	if len(j.lines) == 0 || j.lines[0].Type != Started {
		j.lines = slices.Insert(j.lines, 0, lostStart(run, parts))
	}
	j.whole, j.chained, j.stored = Records(j.lines), len(j.lines), len(j.lines)
	return j, nil
}

func readable(text []byte) (lines []Line) {
	for raw := range bytes.Lines(text) {
		if line, err := ParseLine(bytes.TrimSpace(raw)); err == nil && line.complete() {
			lines = append(lines, line)
		}
	}
	return lines
}

// lostStart stands in for a first record, with what the summaries say of it.
func lostStart(run string, parts []*corev1.Secret) Line {
	var summary Summary
	for _, part := range parts {
		_ = json.Unmarshal([]byte(part.Annotations[summaryAnnotation]), &summary) // not every part has one
	}
	return Line{Record: Record{
		Version: Version, RunID: run, Seq: 1, Time: summary.StartedAt, Type: Started,
		Start: &Start{Runbook: summary.Runbook, Ticket: summary.Ticket}, Actor: &Actor{Action: string(RunCommand), User: summary.User},
	}}
}

// Mend stores again those of the journal's Secrets that have been deleted since it read or
// wrote them, and returns their names.
func (j *Journal) Mend(ctx context.Context) (mended []string, _ error) {
	listed, err := listParts[metav1.Object](ctx, j.Store.Metadata.List, runLabel+"="+j.RunID, metadataPage)
	if err != nil {
		return nil, fmt.Errorf("checking the journal in namespace %s: %w", j.Store.Namespace, err)
	}
	present := map[string]bool{}
	for _, part := range listed {
		present[part.GetName()] = true
	}
	for _, part := range j.parts {
		if present[part.Name] {
			continue
		}
		again := part.DeepCopy()
		again.ObjectMeta = metav1.ObjectMeta{Name: part.Name, Labels: part.Labels, Annotations: part.Annotations}
		if err := j.Store.create(ctx, again); err != nil {
			return mended, fmt.Errorf("secret %s/%s of the journal was deleted, and cannot be stored again: %w", j.Store.Namespace, part.Name, err)
		}
		mended = append(mended, part.Name)
	}
	return mended, nil
}
