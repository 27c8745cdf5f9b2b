package snapshot

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The limits on a file.
const (
	// maxDepth is how deep maps and lists may nest.
	maxDepth = 200
	// maxExpansion is how many bytes all of a file's YAML aliases may stand for.
	maxExpansion = 32 << 20
	// maxUnsplit is the size up to which a file that cannot be read item by item,
	// because its items share anchors, is read in one piece.
	maxUnsplit = 16 << 20
)

// Load reads a snapshot, the YAML or JSON that kubectl get writes, or a folder
// of such files. Of two objects with one name, the later counts.
func Load(path string) (*Snapshot, error) {
	files, err := filesAt(path)
	if err != nil {
		return nil, fmt.Errorf("snapshot %s: %w", path, err)
	}
	s := &Snapshot{tables: map[schema.GroupVersionKind]*table{}}
	for _, file := range files {
		if err := s.loadFile(file); err != nil {
			return nil, fmt.Errorf("snapshot %s: %w", file, err)
		}
	}
	if len(s.tables) == 0 && !s.captured {
		return nil, fmt.Errorf("snapshot %s holds no objects; write one with `runbook snapshot` or `kubectl get -o yaml`", path)
	}
	if err := s.complete(); err != nil {
		return nil, fmt.Errorf("snapshot %s: %w", path, err)
	}
	return s, nil
}

// filesAt returns path, or the visible YAML and JSON files below it, sorted.
func filesAt(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, errors.Unwrap(err)
	}
	var files []string
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, d fs.DirEntry, err error) error {
		hidden := err == nil && name != "." && strings.HasPrefix(d.Name(), ".")
		switch {
		case hidden && d.IsDir():
			return fs.SkipDir
		case err == nil && !hidden && !d.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return err
	})
	if err == nil && len(files) == 0 {
		err = errors.New("the folder has no .yaml, .yml or .json file")
	}
	return files, err
}

func (s *Snapshot) loadFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer file.Close()

	text := asUTF8(file)
	start, _ := text.Peek(text.Size())
	start = bytes.TrimSpace(start)
	isJSON := bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("["))
	split := splitYAML
	if isJSON {
		split = splitJSON
	}
	documents, err := decode(text, split)
	if errors.As(err, new(*syntaxError)) && rewind(file) {
		// It may be YAML that only makes sense whole.
		whole, wholeErr := decode(asUTF8(file), parseYAML)
		if wholeErr == nil || !isJSON {
			documents, err = whole, wholeErr
		}
	}
	if err != nil {
		return err
	}
	for _, d := range documents {
		if err := s.add(d); err != nil {
			return err
		}
	}
	return nil
}

func asUTF8(r io.Reader) *bufio.Reader {
	return bufio.NewReaderSize(transform.NewReader(bufio.NewReaderSize(r, 1<<16), unicode.BOMOverride(transform.Nop)), 1<<16)
}

// rewind goes back to the start of a file that is small enough to parse whole.
func rewind(file *os.File) bool {
	info, err := file.Stat()
	if err != nil || info.Size() > maxUnsplit {
		return false
	}
	_, err = file.Seek(0, io.SeekStart)
	return err == nil
}

func (s *Snapshot) add(d *document) error {
	if d.header != nil {
		if err := s.adopt(d.header); err != nil {
			return err
		}
	}
	if d.itemKind.Kind != "" {
		s.table(d.itemKind).cover("")
	}
	for _, item := range d.items {
		for _, e := range item.entries {
			t := s.table(e.kind)
			if t.entries = append(t.entries, e); d.header == nil {
				t.cover("")
			}
		}
	}
	return nil
}
