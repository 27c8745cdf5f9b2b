package journal

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Fault is the first place where a log is not what was written.
type Fault struct {
	// Line is the place in the file, and Seq the record's number within its run.
	Line    int    `json:"line,omitempty"`
	Seq     int    `json:"seq,omitempty"`
	RunID   string `json:"runId,omitempty"`
	Problem string `json:"problem"`
}

func (f *Fault) Error() string {
	message := f.Problem
	if f.Seq > 0 {
		message = fmt.Sprintf("record %d %s", f.Seq, message)
	}
	if f.RunID != "" {
		message = "run " + f.RunID + ": " + message
	}
	if f.Line > 0 {
		message = fmt.Sprintf("line %d: %s", f.Line, message)
	}
	return message
}

// Verify checks an audit log or a saved plan: that each chain in it is whole
// and has its end, and, given keys, that every record is signed by one of them. It
// returns the chains, or a *Fault.
func Verify(log []byte, keys []ed25519.PublicKey) ([][]Line, error) {
	chains, err := Read(log, keys)
	if err != nil {
		return nil, err
	}
	for _, chain := range chains {
		body := Body(chain)
		if last := body[len(body)-1]; last.Type != Ended || last.End.Outcome == Suspended {
			return nil, &Fault{RunID: last.RunID, Problem: fmt.Sprintf(
				"the end is missing after record %d: the log was cut short, or the run has not finished", len(chain))}
		}
	}
	return chains, nil
}

// Read is Verify for a log whose runs need not have ended.
func Read(log []byte, keys []ed25519.PublicKey) ([][]Line, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), log)
	if err != nil {
		return nil, &Fault{Problem: "the log is not text: " + err.Error()}
	}
	v := &verifier{keys: keys, raw: slices.Collect(bytes.Lines(text))}
	if err := v.run(); err != nil {
		return nil, err
	}
	if len(v.chains) == 0 {
		return nil, &Fault{Problem: "the log is empty"}
	}
	return v.chains, nil
}

// readChain checks lines that must be one chain, or none.
func readChain(raw [][]byte) ([]Line, error) {
	v := &verifier{raw: raw}
	switch err := v.run(); {
	case err != nil || len(v.chains) == 0:
		return nil, err
	case len(v.chains) > 1:
		return nil, &Fault{Problem: "it holds more than one run"}
	}
	return v.chains[0], nil
}

type verifier struct {
	keys   []ed25519.PublicKey
	raw    [][]byte
	chains [][]Line
}

func (v *verifier) run() error {
	latest := -1 // the chain that the line before belonged to
	for i, raw := range v.raw {
		if len(bytes.TrimSpace(raw)) == 0 {
			continue
		}
		line, err := ParseLine(raw)
		if errors.Is(err, ErrNewerFormat) {
			return err
		}
		at := v.chainOf(line)
		fault := &Fault{Line: i + 1, RunID: line.RunID, Seq: line.Seq}
		switch {
		case err != nil:
			fault.Problem = "was edited or inserted: " + err.Error()
			v.locate(fault, line, at, latest)
		case !line.Intact:
			fault.Problem = "was edited: its hash is not that of its content"
			v.locate(fault, line, at, latest)
		case v.keys != nil && len(line.Sig) == 0:
			fault.Problem = "is not signed"
		case v.keys != nil && !slices.ContainsFunc(v.keys, line.SignedBy):
			fault.Problem = "was edited, or signed with another key: its signature matches none of the keys that were given"
		case line.Seq == 1 && line.Type == Started && (at < 0 || v.chains[at][0].Hash != line.Hash):
			v.chains, latest = append(v.chains, []Line{line}), len(v.chains)
			continue
		case at >= 0 && line.Seq == len(v.chains[at])+1 && line.Prev == v.chains[at][line.Seq-2].Hash:
			v.chains[at], latest = append(v.chains[at], line), at
			continue
		default:
			v.diagnose(fault, line, at, i)
		}
		return fault
	}
	return nil
}

// locate numbers a damaged line by its place, since its own number may be what
// was edited.
func (v *verifier) locate(fault *Fault, line Line, at, latest int) {
	if at < 0 {
		at = latest
	}
	if at < 0 || line.Start != nil && line.Prev == "" {
		fault.Seq = 1
		return
	}
	fault.Seq, fault.RunID = len(v.chains[at])+1, v.chains[at][0].RunID
}

// chainOf returns the chain that a line continues, or else the latest of its run.
func (v *verifier) chainOf(line Line) int {
	found := -1
	for i, chain := range v.chains {
		if chain[len(chain)-1].Hash == line.Prev {
			return i
		}
		if chain[0].RunID == line.RunID {
			found = i
		}
	}
	return found
}

// diagnose says why an intact line, the i-th, does not continue its chain.
func (v *verifier) diagnose(fault *Fault, line Line, at, i int) {
	var tip Line
	if at >= 0 {
		tip = v.chains[at][len(v.chains[at])-1]
	}
	followsLater := slices.ContainsFunc(v.raw[i+1:], func(raw []byte) bool {
		later, err := ParseLine(raw)
		return err == nil && later.RunID == line.RunID && later.Seq == tip.Seq+1 && later.Prev == tip.Hash
	})
	switch {
	case line.Seq == tip.Seq && line.Hash != tip.Hash && !followsLater:
		fault.Line, fault.Problem = max(i, 1), "was inserted: the chain goes on from another record of that number"
	case line.Seq <= tip.Seq, line.Seq == tip.Seq+1 && followsLater:
		fault.Problem = "was inserted: it does not belong here"
	case line.Seq == tip.Seq+1:
		fault.Line, fault.Seq, fault.Problem = max(i, 1), max(tip.Seq, 1), "was edited and its hash renewed: the next record was chained to another"
	case followsLater:
		fault.Seq, fault.Problem = tip.Seq+1, fmt.Sprintf("was reordered: record %d stands in its place", line.Seq)
	default:
		fault.Seq, fault.Problem = tip.Seq+1, fmt.Sprintf("was removed: record %d stands in its place", line.Seq)
	}
}
