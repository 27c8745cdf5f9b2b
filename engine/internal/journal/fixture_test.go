package journal

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

func keyOf(seed byte) (ed25519.PublicKey, ed25519.PrivateKey) {
	private := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
	return private.Public().(ed25519.PublicKey), private
}

func started() Record {
	return Record{Type: Started, Start: &Start{Runbook: "move-web", Ticket: "CHG-1"}, Actor: &Actor{Action: "run", User: "ada"}}
}

func ended(outcome Outcome) Record { return Record{Type: Ended, End: &End{Outcome: outcome}} }

func wrote(before, after any) Record {
	return Record{Type: Wrote, StepKey: "1", Changes: []Change{{
		Step: "1", Op: Update, Object: cluster.Ref{Resource: cluster.Nodes, Name: "a"},
		Fields: []change.Field{{Path: change.Keys("metadata", "labels", "tier"), Before: before, After: after}},
	}}}
}

func appendAll(j *Journal, records ...Record) *Journal {
	for _, record := range records {
		j.Append(record)
	}
	return j
}

// finished returns a run of n records that has succeeded.
func finished(id string, n int, key ed25519.PrivateKey) *Journal {
	j := appendAll(&Journal{RunID: id, Key: key}, started())
	for i := range n - 2 {
		j.Append(wrote(fmt.Sprint(i), fmt.Sprint(i+1)))
	}
	return appendAll(j, ended(Succeeded))
}

func rawLines(j *Journal) [][]byte { return slices.Collect(bytes.Lines(Encode(j.Lines()))) }

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func faultOf(t fataler, key ed25519.PublicKey, lines ...[]byte) *Fault {
	t.Helper()
	var keys []ed25519.PublicKey
	if key != nil {
		keys = append(keys, key)
	}
	_, err := Verify(slices.Concat(lines...), keys)
	fault, ok := errors.AsType[*Fault](err)
	if !ok {
		t.Fatalf("want a fault, got %v from:\n%s", err, slices.Concat(lines...))
	}
	return fault
}
