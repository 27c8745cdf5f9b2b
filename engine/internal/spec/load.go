package spec

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

// builtinPrefix marks a built-in among a runbook's sources.
const builtinPrefix = "builtin:"

var errAbsolute = errors.New("the path must be relative, so that the files can move together")

// A Loader reads runbooks. Its methods fail with Errors.
type Loader struct {
	Kinds []Kind
	// FS holds the built-ins as NAME.yaml. Those in folders are parts, which can
	// be used but are not listed.
	FS fs.FS
}

// Builtins returns the names of the listed built-ins, sorted.
func (l Loader) Builtins() []string { return l.glob("*.yaml") }

func (l Loader) glob(pattern string) []string {
	names, _ := fs.Glob(l.FS, pattern) // a valid pattern
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".yaml")
	}
	return names
}

// Load reads the built-in of that name, or else the file.
func (l Loader) Load(ref string) (*Runbook, error) {
	if _, err := fs.Stat(l.FS, ref+".yaml"); err == nil {
		return l.load(builtinPrefix+ref, "", l.files(""))
	}
	text, err := readFile(ref)
	if errors.Is(err, fs.ErrNotExist) && !isFile(ref) {
		err = l.noBuiltin(ref)
	}
	if err != nil {
		return nil, Errors{{File: ref, Message: err.Error()}}
	}
	return l.parse(filepath.Base(ref), filepath.Dir(ref), text)
}

// Parse reads a runbook that is in no file. What it uses is looked for from the
// working directory.
func (l Loader) Parse(name string, text []byte) (*Runbook, error) { return l.parse(name, "", text) }

func (l Loader) parse(root, dir string, text []byte) (*Runbook, error) {
	return l.load(root, dir, func(name string) ([]byte, error) {
		if name == root {
			return text, nil
		}
		return l.files(dir)(name)
	})
}

// Restore reads a runbook again from its Root and Sources, and from nothing else.
func (l Loader) Restore(root string, sources map[string]string) (*Runbook, error) {
	return l.load(root, "", func(name string) ([]byte, error) {
		text, kept := sources[name]
		if !kept {
			return nil, errors.New("it is not in the journal")
		}
		return []byte(text), nil
	})
}

// AsRecorded returns the invocation with the built-ins as they read when a run of it, or
// a plan, was recorded. It returns nil unless only built-ins have changed since.
func (l Loader) AsRecorded(inv *Invocation, recorded *journal.Start) *Invocation {
	own := func(sources map[string]string) map[string]string {
		sources = maps.Clone(sources)
		maps.DeleteFunc(sources, func(name, _ string) bool { return strings.HasPrefix(name, builtinPrefix) })
		return sources
	}
	now := inv.Runbook
	if now.Digest() == recorded.Digest || now.Root != recorded.Root || !maps.Equal(own(now.Sources), own(recorded.Sources)) {
		return nil
	}
	then, err := l.Restore(recorded.Root, recorded.Sources)
	if err != nil {
		return nil
	}
	earlier, _ := then.Bind(inv.input) // input that the old text does not take is other input
	return earlier
}

func (l Loader) files(dir string) func(string) ([]byte, error) {
	return func(name string) ([]byte, error) {
		builtin, isBuiltin := strings.CutPrefix(name, builtinPrefix)
		if !isBuiltin {
			return readFile(filepath.Join(dir, filepath.FromSlash(name)))
		}
		text, err := fs.ReadFile(l.FS, builtin+".yaml")
		if err != nil {
			err = l.noBuiltin(builtin)
		}
		return text, err
	}
}

func (l Loader) noBuiltin(name string) error {
	if nearest := text.Nearest(name, append(l.Builtins(), l.glob("*/*.yaml")...)); nearest != "" {
		return fmt.Errorf("there is no such built-in or file; did you mean %q?", nearest)
	}
	return errors.New("there is no such built-in or file; `runbook list` shows the built-ins, and a file's name ends in .yaml")
}

// readFile reads no more than shows that a file is too large.
func readFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("the file cannot be read: %w", errors.Unwrap(err))
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, errors.New("it is a folder; name a file in it")
	}
	return io.ReadAll(io.LimitReader(file, MaxFileSize+1))
}

func isFile(ref string) bool {
	return strings.HasPrefix(ref, ".") || path.IsAbs(ref) || slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(ref))
}

// A loading is the reading of one runbook and all that it uses.
type loading struct {
	Loader
	dir       string
	read      func(name string) ([]byte, error)
	sources   map[string]string
	sensitive []string
	done      map[string]*Runbook
	// manifests holds the objects of each file that has been read for them, and
	// manifestsSize how large those files are together.
	manifests     map[string]Files
	manifestsSize int
	stack         []string
	faults        Errors
}

func (l Loader) load(root, dir string, read func(string) ([]byte, error)) (*Runbook, error) {
	in := &loading{Loader: l, dir: dir, read: read, sources: map[string]string{}, done: map[string]*Runbook{}, manifests: map[string]Files{}}
	runbook, err := in.open(root)
	if err != nil {
		return nil, Errors{{File: root, Message: err.Error()}}
	}
	if err := in.faults.orNil(); err != nil {
		return nil, err
	}
	runbook.Root, runbook.Sources, runbook.Sensitive = root, in.sources, in.sensitive
	return runbook, nil
}

// use opens what the current file refers to.
func (in *loading) use(ref string) (*Runbook, error) {
	switch {
	case path.IsAbs(ref):
		return nil, errAbsolute
	case isFile(ref):
		return in.open(path.Join(path.Dir(in.stack[len(in.stack)-1]), ref))
	}
	return in.open(builtinPrefix + ref)
}

// open returns nil without an error for a file whose faults it has noted.
func (in *loading) open(name string) (*Runbook, error) {
	if slices.Contains(in.stack, name) {
		return nil, fmt.Errorf("it uses itself: %s; break the cycle", strings.Join(append(in.stack, name), " > "))
	}
	if len(in.stack) > MaxUseDepth {
		return nil, fmt.Errorf("runbooks use each other more than the limit of %d deep; flatten them", MaxUseDepth)
	}
	if runbook, seen := in.done[name]; seen {
		return runbook, nil
	}
	text, err := in.read(name)
	if err != nil {
		return nil, err
	}
	shown := name
	if !strings.HasPrefix(name, builtinPrefix) {
		shown = filepath.Join(in.dir, name)
	}
	doc := &document{name: shown, manifests: func(ref string) (Files, error) { return in.manifestsBeside(name, ref) }}
	faults := doc.read(text)
	in.faults, in.sources[name], in.stack = append(in.faults, faults...), doc.text, append(in.stack, name)
	defer func() { in.stack = in.stack[:len(in.stack)-1] }()
	switch {
	case doc.root != nil:
		in.done[name] = in.runbook(doc)
		holdsCredentials := in.done[name].concealCredentials()
		if holdsCredentials {
			doc.hide(in.faults)
		}
		if holdsCredentials || holdsSecrets(doc.root) {
			in.sensitive = append(in.sensitive, name)
		}
	case len(faults) == 0:
		in.faults = append(in.faults, &Error{File: shown, Message: "the file is empty; `runbook show NAME -o yaml` prints a runbook to start from"})
	}
	return in.done[name], nil
}
