package journal

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/runbook/runbook/engine/internal/change"
)

// A Line is a record as it is stored and exported: its JSON, with the members
// "hash" and "sig" added last. The hash covers the bytes before them, so that
// it holds whichever release reads the line.
type Line struct {
	Record
	Raw  []byte
	Hash string
	Sig  []byte
	// Intact is set if the hash is that of the line's content.
	Intact bool
}

var lineEnd = regexp.MustCompile(`^,"hash":"([0-9a-f]{64})"(?:,"sig":"([A-Za-z0-9+/=]*)")?}$`)

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func marshal(value any) ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(b.Bytes()), err
}

// unmarshal keeps integers whole: a float would not give every one back on undo.
func unmarshal(data []byte, into any) error { return utiljson.Unmarshal(data, into) }

func newLine(record Record, key ed25519.PrivateKey) (Line, error) {
	body, err := marshal(record)
	if err != nil {
		return Line{}, fmt.Errorf("encoding a %s record: %w", record.Type, err)
	}
	line := Line{Record: record, Hash: digest(body), Intact: true}
	line.Raw = fmt.Appendf(body[:len(body)-1], `,"hash":%q`, line.Hash)
	if key != nil {
		line.Sig = ed25519.Sign(key, []byte(line.Hash))
		line.Raw = fmt.Appendf(line.Raw, `,"sig":%q`, base64.StdEncoding.EncodeToString(line.Sig))
	}
	line.Raw = append(line.Raw, '}')
	return line, nil
}

// ErrNewerFormat marks a record that a later release wrote.
var ErrNewerFormat = errors.New("upgrade runbook to read it")

// ParseLine reads one line. It does not fail for a hash that is wrong.
func ParseLine(raw []byte) (Line, error) {
	line := Line{Raw: bytes.TrimSpace(raw)}
	err := unmarshal(line.Raw, &line.Record)
	at := bytes.LastIndex(line.Raw, []byte(`,"hash":"`))
	match := lineEnd.FindSubmatch(line.Raw[max(at, 0):])
	if match != nil {
		line.Hash = string(match[1])
		line.Sig, _ = base64.StdEncoding.DecodeString(string(match[2])) // a broken one fails to verify
		line.Intact = line.Hash == digest(append(line.Raw[:at:at], '}'))
	}
	switch {
	case line.Version > Version && line.Intact:
		return line, fmt.Errorf("the record has format version %d, and this release knows up to %d: %w", line.Version, Version, ErrNewerFormat)
	case err != nil:
		return line, fmt.Errorf("not a journal record: %w", err)
	case match == nil || !line.complete():
		return line, errors.New("not a journal record: a part of it is missing")
	}
	return line, nil
}

// complete reports whether the record has the part that its type promises, and
// each of its fields a path.
func (r Record) complete() bool {
	if slices.ContainsFunc(r.fields(), func(f change.Field) bool { return len(f.Path) == 0 }) {
		return false
	}
	switch r.Type {
	case Started:
		return r.Start != nil && r.Actor != nil
	case TookOver:
		return r.Actor != nil
	case Rehearsed:
		return r.Plan != nil
	case StepBegan, StepEnded:
		return r.Step != nil
	case Acting, Acted:
		return r.Action != nil
	case Cared:
		return r.Care != nil
	case Checked:
		return r.Assertion != nil
	case Ended:
		return r.End != nil
	case Claimed:
		return r.Claim != nil
	case Reviewed:
		return r.Review != nil
	case Asked:
		return r.Question != nil
	case Intervened:
		return r.Intervention != nil
	case SignedOff:
		return r.Signoff != nil
	}
	return r.Type != ""
}

func (r Record) fields() (all []change.Field) {
	changes := r.Changes
	if r.Plan != nil {
		changes = slices.Concat(changes, r.Plan.Approved)
	}
	if r.Review != nil {
		changes = slices.Concat(changes, r.Review.Changes)
	}
	for _, c := range changes {
		all = append(all, c.Fields...)
	}
	if r.End != nil {
		for _, leftover := range r.End.Remaining {
			if leftover.Field != nil {
				all = append(all, *leftover.Field)
			}
		}
	}
	return all
}

// A seal is the whole of a record whose line leaves something out. It is stored
// beside the chain and never exported.
type seal struct {
	Salt   string `json:"salt"`
	Record Record `json:"record"`
}

func newSeal(record Record) ([]byte, error) {
	return marshal(seal{Salt: rand.Text(), Record: record})
}

// Records returns the lines' records.
func Records(lines []Line) []Record {
	records := make([]Record, len(lines))
	for i, line := range lines {
		records[i] = line.Record
	}
	return records
}

// Encode returns the lines as JSON Lines.
func Encode(lines []Line) []byte {
	var b []byte
	for _, line := range lines {
		b = append(append(b, line.Raw...), '\n')
	}
	return b
}

// SignedBy reports whether the line has that key's signature.
func (l Line) SignedBy(key ed25519.PublicKey) bool {
	return len(key) == ed25519.PublicKeySize && ed25519.Verify(key, []byte(l.Hash), l.Sig)
}

// Body returns a chain without the records that may follow its end: a plan's approvals, and
// the warning that the end could not be told to a receiver.
func Body(chain []Line) []Line {
	n := len(chain)
	for n > 1 && (chain[n-1].Type == SignedOff || chain[n-1].Type == Remarked) {
		n--
	}
	return chain[:n]
}
