package journal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// logOnto flushes the journal to a log that holds text, and returns what it holds then.
func logOnto(t *testing.T, path string, text []byte, j *Journal) []byte {
	t.Helper()
	must(t, os.WriteFile(path, text, 0o600))
	log, err := OpenLog(path)
	must(t, err)
	j.Log = log
	must(t, errors.Join(j.Flush(t.Context()), j.Flush(t.Context()), log.Close()))
	text, err = os.ReadFile(path)
	must(t, err)
	return text
}

func TestALogThatWasCutAnywhereIsMadeWhole(t *testing.T) {
	path, j := filepath.Join(t.TempDir(), "audit.jsonl"), finished("two", 2, nil)
	earlier, own := Encode(finished("one", 2, nil).Lines()), Encode(j.Lines())
	for cut := range len(own) + 1 {
		if got := logOnto(t, path, slices.Concat(earlier, own[:cut]), j); !bytes.Equal(got, slices.Concat(earlier, own)) {
			t.Fatalf("cut after %q, it becomes:\n%s", own[:cut], got)
		}
	}
}

func TestALogNeverDropsSomebodyElsesText(t *testing.T) {
	j := finished("one", 2, nil)
	if got := logOnto(t, filepath.Join(t.TempDir(), "notes"), []byte("notes"), j); string(got) != "notes\n"+string(Encode(j.Lines())) {
		t.Errorf("%s", got)
	}
}

func TestAJournalGoesOnWithoutALogThatFailed(t *testing.T) {
	log, err := OpenLog(filepath.Join(t.TempDir(), "audit.jsonl"))
	must(t, errors.Join(err, log.Close()))
	j := appendAll(&Journal{RunID: "one", Log: log}, started())
	if err := j.Flush(t.Context()); !errors.Is(err, ErrLog) {
		t.Errorf("got %v", err)
	}
	must(t, appendAll(j, ended(Refused)).Flush(t.Context()))
}
