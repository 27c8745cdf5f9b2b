package journal

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A Journal is one run's chain of records. It is not safe for concurrent use.
//
// Append only queues a record; Flush makes what is queued durable. A writer
// flushes before each write to the cluster, and so pays once for a whole batch.
type Journal struct {
	RunID string
	// Store keeps the journal in the cluster. Without one it lives in memory.
	Store *Store
	// Log receives each line once it is durable.
	Log *Log
	// Key signs each new line.
	Key ed25519.PrivateKey
	// Secrets knows what must not be in a line.
	Secrets *Secrets
	// Observe sees each new record, without its secrets.
	Observe func(Record)
	// Stored sees the summary of each segment that has been stored.
	Stored func(Summary)
	// AsIfStored has a journal in memory hold all that a stored one would, for a test of a runbook.
	AsIfStored bool

	// Damage says what is wrong with a journal that was salvaged.
	Damage error

	whole []Record // with their secrets
	lines []Line
	seals map[int][]byte // by seq, of the lines that are not stored yet
	// chained counts the lines that have their hash, and stored those that are durable.
	chained, stored int
	// parts are the Secrets that hold them.
	parts []*corev1.Secret
	// unsure is a segment whose storing failed. It is retried as it is, since it
	// may have been stored after all.
	unsure *segment
	err    error
}

// ErrLog marks a failure of the audit log, after which the journal goes on
// without it.
var ErrLog = errors.New("the audit log cannot be written")

// Append adds a record to the chain.
func (j *Journal) Append(record Record) {
	record.Version, record.RunID, record.Seq = Version, j.RunID, len(j.lines)+1
	if record.Time.IsZero() {
		record.Time = Now()
	}
	public, redacted := j.Secrets.redact(record)
	if redacted {
		sealed, err := newSeal(record)
		j.err = errors.Join(j.err, err)
		public.Sealed = digest(sealed)
		if j.Store != nil {
			if j.seals == nil {
				j.seals = map[int][]byte{}
			}
			j.seals[record.Seq] = sealed
		}
	}
	j.whole, j.lines = append(j.whole, record), append(j.lines, Line{Record: public})
	if j.Observe != nil {
		j.Observe(public)
	}
}

// chain encodes and hashes the new lines, which most rehearsals never need.
func (j *Journal) chain() {
	for ; j.chained < len(j.lines); j.chained++ {
		record := j.lines[j.chained].Record
		if j.chained > 0 {
			record.Prev = j.lines[j.chained-1].Hash
		}
		line, err := newLine(record, j.Key)
		j.lines[j.chained], j.err = line, errors.Join(j.err, err)
	}
}

// Now returns the time as records have it.
func Now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// Flush stores the queued records, and then writes them to the log.
func (j *Journal) Flush(ctx context.Context) error {
	if j.Store != nil || j.Log != nil {
		j.chain()
	}
	if j.err != nil {
		return j.err
	}
	for j.Store != nil && j.stored < len(j.lines) {
		if j.unsure == nil {
			j.unsure = j.queued()
		}
		parts, err := j.Store.put(ctx, j.RunID, j.lastPart()+1, j.unsure)
		if err != nil {
			return err
		}
		if j.Stored != nil {
			j.Stored(j.unsure.summary)
		}
		j.stored, j.parts, j.unsure = j.unsure.last, append(j.parts, parts...), nil
	}
	clear(j.seals)
	if err := j.Log.catchUp(j.lines); err != nil {
		j.Log = nil
		return fmt.Errorf("%w: %w", ErrLog, err)
	}
	return nil
}

func (j *Journal) lastPart() int {
	if len(j.parts) == 0 {
		return 0
	}
	return partOf(j.parts[len(j.parts)-1])
}

// sealPrefix starts a segment's line that holds the seal of the line before.
const sealPrefix = "seal "

func (j *Journal) queued() *segment {
	s := &segment{last: len(j.lines), summary: summarize(j.lines)}
	for _, line := range j.Lines()[j.stored:] {
		s.text = append(append(s.text, line.Raw...), '\n')
		if sealed := j.seals[line.Seq]; sealed != nil {
			s.text = fmt.Appendf(s.text, "%s%s\n", sealPrefix, sealed)
		}
	}
	return s
}

// restore takes in stored text. It trusts neither the chain nor the seals.
func (j *Journal) restore(text []byte) error {
	var chain [][]byte
	seals := map[string][]byte{}
	for raw := range bytes.Lines(text) {
		if sealed, isSeal := bytes.CutPrefix(bytes.TrimSpace(raw), []byte(sealPrefix)); isSeal {
			seals[digest(sealed)] = sealed
		} else {
			chain = append(chain, raw)
		}
	}
	lines, err := readChain(chain)
	if err != nil {
		return err
	}
	for _, line := range lines {
		whole := seal{Record: line.Record}
		if line.Sealed != "" {
			whole = seal{}
			if unmarshal(seals[line.Sealed], &whole) != nil || !whole.Record.complete() {
				return &Fault{Seq: line.Seq, Problem: "has lost its sealed values, or they were edited"}
			}
		}
		j.whole = append(j.whole, whole.Record)
	}
	j.lines, j.chained, j.stored = lines, len(lines), len(lines)
	return nil
}

// Recall makes secret again whatever an earlier process kept out of the lines of its changes.
func (j *Journal) Recall() {
	for i, record := range j.whole {
		for k, whole := range record.Changes {
			j.Secrets.AddFields(whole.Object, whole.Fields)
			if shown := j.lines[i].Changes; whole.Release == nil && len(shown) == len(record.Changes) {
				j.Secrets.addHidden(whole, shown[k])
			}
		}
	}
}

// Resumable reports whether another process can ever go on from this journal.
func (j *Journal) Resumable() bool { return j.Store != nil || j.AsIfStored }

// Whole returns the records with their secrets, for the runner alone.
func (j *Journal) Whole() []Record { return j.whole }

// Lines returns the chain, which holds no secrets.
func (j *Journal) Lines() []Line {
	j.chain()
	return j.lines
}

// Result sums the chain up.
func (j *Journal) Result() *Result { return Fold(Records(j.lines)) }

// Fork returns a copy in memory, on which a rehearsal can go on.
func (j *Journal) Fork() *Journal {
	n := len(j.lines)
	return &Journal{RunID: j.RunID, Secrets: j.Secrets, whole: j.whole[:n:n], lines: slices.Clone(j.lines), chained: j.chained}
}
