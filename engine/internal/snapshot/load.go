package snapshot

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// Load reads a snapshot, the YAML or JSON that kubectl get writes, or a folder
// of such files, among which others are skipped. Of two objects with one name, the later counts.
// Further paths are read on top of the first in the same way.
func Load(path string, further ...string) (*Snapshot, error) {
	s := &Snapshot{tables: map[schema.GroupVersionKind]*table{}}
	for _, each := range append([]string{path}, further...) {
		if err := s.loadPath(each); err != nil {
			return nil, err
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

func (s *Snapshot) loadPath(path string) error {
	files, err := filesAt(path)
	if err != nil {
		return fmt.Errorf("snapshot %s: %w", path, err)
	}
	for _, file := range files {
		switch err := s.loadFile(file); {
		case is[foreignError](err) && file != path && !mentionsObjects(file):
			s.Skipped = append(s.Skipped, file)
		case err != nil:
			return fmt.Errorf("snapshot %s: %w", file, err)
		}
	}
	return nil
}

// mentionsObjects reports whether a document of a file, or an item of its list, has an
// apiVersion. To skip such a file would lose objects.
func mentionsObjects(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	for documents := utilyaml.NewYAMLOrJSONDecoder(asUTF8(file), 1<<12); ; {
		var document any
		if err := documents.Decode(&document); err != nil {
			return !errors.Is(err, io.EOF)
		}
		list, _ := document.([]any)
		for _, value := range append(list, document) {
			if fields, _ := value.(map[string]any); fields["apiVersion"] != nil && fields["kind"] != nil {
				return true
			}
		}
	}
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

	info, err := file.Stat()
	if err != nil {
		return errors.Unwrap(err)
	}
	if info.Size() > MaxFileSize {
		return errFileSize
	}
	text := asUTF8(file)
	start, _ := text.Peek(text.Size())
	isJSON, split := startOfJSON.Match(start), splitYAML
	if isJSON {
		split = splitJSON
	}
	documents, err := decode(text, split)
	if is[syntaxError](err) && info.Size() <= MaxUnsplit && rewind(file) {
		// It may be YAML that only makes sense whole.
		if whole, wholeErr := decode(asUTF8(file), parseYAML); !isJSON || !is[syntaxError](wholeErr) {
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

// startOfJSON tells JSON from YAML in braces by the quotes around its first key.
var startOfJSON = regexp.MustCompile(`^\s*(\[|\{\s*["}])`)

// is reports whether err wraps an error of type E.
func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func asUTF8(r io.Reader) *bufio.Reader {
	raw := bufio.NewReaderSize(&boundedReader{r, MaxFileSize}, 1<<16)
	return bufio.NewReaderSize(transform.NewReader(raw, unicode.BOMOverride(transform.Nop)), 1<<16)
}

// rewind fails for a pipe.
func rewind(file *os.File) bool {
	_, err := file.Seek(0, io.SeekStart)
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
			t.entries = append(t.entries, e)
			if d.header == nil {
				t.cover("")
			}
		}
	}
	return nil
}
