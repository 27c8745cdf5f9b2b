package journal

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func TestEachRecordIsChainedToTheOneBefore(t *testing.T) {
	prev := ""
	for i, raw := range rawLines(finished("one", 5, nil)) {
		line, err := ParseLine(raw)
		must(t, err)
		body, _, _ := bytes.Cut(raw, []byte(`,"hash":`))
		if line.Seq != i+1 || line.RunID != "one" || line.Version != Version || line.Prev != prev || line.Hash != digest([]byte(string(body)+"}")) {
			t.Errorf("after %q comes %s", prev, raw)
		}
		prev = line.Hash
	}
}

// A tampering spoils a log, and returns the record to name and a word for what befell it.
type tampering func(t *rapid.T, j *Journal, lines [][]byte) (spoilt [][]byte, seq int, word string)

var tamperings = map[string]tampering{
	"one byte edited": func(t *rapid.T, _ *Journal, lines [][]byte) ([][]byte, int, string) {
		i := rapid.IntRange(0, len(lines)-1).Draw(t, "record")
		at := rapid.IntRange(0, len(lines[i])-2).Draw(t, "byte")
		lines[i][at] = rapid.ByteRange('!', '~').Filter(func(b byte) bool { return b != lines[i][at] }).Draw(t, "new")
		return lines, i + 1, "edited"
	},
	"edited and hashed anew": func(t *rapid.T, j *Journal, lines [][]byte) ([][]byte, int, string) {
		i := rapid.IntRange(0, len(lines)-2).Draw(t, "record")
		lines[i] = forged(t, j.Lines()[i].Record, nil)
		return lines, i + 1, "edited"
	},
	"removed": func(t *rapid.T, _ *Journal, lines [][]byte) ([][]byte, int, string) {
		i := rapid.IntRange(0, len(lines)-2).Draw(t, "from")
		return slices.Delete(lines, i, rapid.IntRange(i+1, len(lines)-1).Draw(t, "to")), i + 1, "removed"
	},
	"repeated later": func(t *rapid.T, _ *Journal, lines [][]byte) ([][]byte, int, string) {
		i := rapid.IntRange(0, len(lines)-1).Draw(t, "record")
		return slices.Insert(lines, rapid.IntRange(i+1, len(lines)).Draw(t, "at"), lines[i]), i + 1, "inserted"
	},
	"forged and inserted": func(t *rapid.T, j *Journal, lines [][]byte) ([][]byte, int, string) {
		i := rapid.IntRange(1, len(lines)-1).Draw(t, "record")
		return slices.Insert(lines, i, forged(t, j.Lines()[i].Record, nil)), i + 1, "inserted"
	},
	"swapped": func(t *rapid.T, _ *Journal, lines [][]byte) ([][]byte, int, string) {
		i := rapid.IntRange(0, len(lines)-2).Draw(t, "record")
		k := rapid.IntRange(i+1, len(lines)-1).Draw(t, "other")
		lines[i], lines[k] = lines[k], lines[i]
		return lines, i + 1, "reordered"
	},
}

func forged(t fataler, record Record, key ed25519.PrivateKey) []byte {
	record.Reason = "forged"
	line, err := newLine(record, key)
	must(t, err)
	return Encode([]Line{line})
}

func TestVerifyNamesTheFirstRecordThatWasTamperedWith(t *testing.T) {
	for name, tamper := range tamperings {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			j := finished("one", rapid.IntRange(3, 12).Draw(t, "records"), nil)
			lines, seq, word := tamper(t, j, rawLines(j))
			if fault := faultOf(t, nil, lines...); fault.Seq != seq || !strings.Contains(fault.Problem, word) {
				t.Fatalf("want record %d %s, got: %v", seq, word, fault)
			}
		}))
	}
}

func TestALogMustHaveItsEnd(t *testing.T) {
	lines := rawLines(finished("one", 5, nil))
	logs := [][]byte{
		Encode(appendAll(&Journal{RunID: "one"}, started(), ended(Suspended)).Lines()),
		Encode(appendAll(finished("one", 3, nil), Record{Type: TookOver, Actor: &Actor{Action: "rollback"}}).Lines()),
	}
	for n := 1; n < len(lines); n++ {
		logs = append(logs, slices.Concat(lines[:n]...))
	}
	for _, log := range logs {
		if fault := faultOf(t, nil, log); !strings.Contains(fault.Problem, "the end is missing") {
			t.Error(fault)
		}
		_, err := Read(log, nil)
		must(t, err)
	}
	if fault := faultOf(t, nil, []byte("\n")); fault.Problem != "the log is empty" {
		t.Error(fault)
	}
}

func TestOnlyASignatureShowsARewrittenChain(t *testing.T) {
	public, private := keyOf(1)
	_, stranger := keyOf(2)
	j := finished("one", 4, private)
	signed := rawLines(j)
	_, err := Verify(slices.Concat(signed...), []ed25519.PublicKey{public})
	must(t, err)

	for name, c := range map[string]struct {
		lines [][]byte
		want  string
	}{
		"unsigned":            {rawLines(finished("one", 4, nil)), "record 1 is not signed"},
		"signed by another":   {rawLines(finished("one", 4, stranger)), "record 1 was edited, or signed with another key"},
		"its end replaced":    {append(signed[:3:3], forged(t, j.Lines()[3].Record, stranger)), "record 4 was edited, or signed with another key"},
		"its end is unsigned": {append(signed[:3:3], forged(t, j.Lines()[3].Record, nil)), "record 4 is not signed"},
	} {
		if _, err := Verify(slices.Concat(c.lines...), nil); err != nil {
			t.Errorf("%s, without a key: %v", name, err)
		}
		if fault := faultOf(t, public, c.lines...); !strings.Contains(fault.Error(), c.want) {
			t.Errorf("%s: %v", name, fault)
		}
	}
}

func TestChainsMayBeInterleavedInOneLog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		refusal := appendAll(&Journal{RunID: "one"}, started(), ended(Refused))
		retry := started()
		retry.Actor.User = "grace"
		journals := []*Journal{refusal, appendAll(&Journal{RunID: "one"}, retry, wrote(nil, "web"), ended(Succeeded)), finished("two", 6, nil)}
		var turns []int
		var queues [][][]byte
		for i, j := range journals {
			turns, queues = append(turns, slices.Repeat([]int{i}, len(j.Lines()))...), append(queues, rawLines(j))
		}
		var log [][]byte
		for _, i := range rapid.Permutation(turns).Draw(t, "turns") {
			log, queues[i] = append(log, queues[i][0]), queues[i][1:]
		}
		chains, err := Verify(slices.Concat(log...), nil)
		must(t, err)
		if len(chains) != len(journals) {
			t.Fatalf("%d chains", len(chains))
		}
		lost := rawLines(journals[2])[3]
		log = slices.DeleteFunc(log, func(raw []byte) bool { return bytes.Equal(raw, lost) })
		if fault := faultOf(t, nil, log...); !strings.Contains(fault.Error(), "run two: record 4 was removed") {
			t.Fatal(fault)
		}
	})
}

func TestALogSurvivesWindowsLineEndsAndEncodings(t *testing.T) {
	log := bytes.ReplaceAll(Encode(finished("one", 3, nil).Lines()), []byte("\n"), []byte("\r\n"))
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(log)
	must(t, err)
	for _, log := range [][]byte{log, wide, append([]byte("\ufeff"), log...)} {
		_, err := Verify(log, nil)
		must(t, err)
	}
}

func TestANewerFormatIsNoFault(t *testing.T) {
	record := started()
	record.Version, record.Seq = Version+1, 1
	if _, err := Verify(forged(t, record, nil), nil); !errors.Is(err, ErrNewerFormat) {
		t.Error(err)
	}
}

// FuzzRead also chains each input on as a record with a right hash, since anybody
// can make one.
func FuzzRead(f *testing.F) {
	_, key := keyOf(1)
	f.Add(Encode(finished("one", 4, key).Lines()))
	for _, record := range []Record{started(), wrote("a", map[string]any{"b": []any{1}}), ended(Succeeded)} {
		body, err := marshal(record)
		must(f, err)
		f.Add(body[bytes.Index(body, []byte(`"type"`)) : len(body)-1])
	}
	for _, seed := range []string{
		"", "\xff\xfe{", `,"hash":"`, `"type":"end"`, `"type":"step","step":null`, `"type":"plan","plan":{"approved":[{"fields":[{}]}]}`,
		`"type":"end","end":{"remaining":[{"field":{}}]}`, `"type":"result","changes":[{"op":"update","fields":[{}]},{"op":"update","fields":[{}]}]`,
		`"type":"result","changes":[{"op":"update","fields":[{"path":"a","after":1}]},{"op":"update","fields":[{"path":"a[b].c","after":[2],"index":-4}]}]`,
	} {
		f.Add([]byte(seed))
	}
	first := finished("one", 2, nil).Lines()[0]
	f.Fuzz(func(t *testing.T, data []byte) {
		body := `{"version":1,"runId":"one","seq":2,"prev":"` + first.Hash + `",` + string(data)
		chained := string(first.Raw) + "\n" + body + `,"hash":"` + digest([]byte(body+"}")) + `"}`
		for _, log := range [][]byte{data, []byte(chained)} {
			chains, err := Read(log, nil)
			if _, isFault := errors.AsType[*Fault](err); err != nil && !isFault && !errors.Is(err, ErrNewerFormat) {
				t.Fatalf("neither chains nor a fault: %v", err)
			}
			for _, chain := range chains {
				Fold(Records(chain))
				appendAll(&Journal{Secrets: knowing("secret")}, Records(chain)...)
			}
		}
	})
}
