package cli

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/runbook/runbook/engine/internal/notify"
	"github.com/runbook/runbook/engine/internal/spec"
)

// maxRecordSize ends the reading of something that is not a plan or a log of ours.
const maxRecordSize = 1 << 30

// readFile reads a runbook, parameters or a key, but no more than shows the
// loader that the file is too large.
func (in *input) readFile(path string) ([]byte, error) { return in.readUpTo(spec.MaxFileSize+1, path) }

// readText reads a small file in whichever encoding an editor has saved it.
func (in *input) readText(path string) (string, error) {
	data, err := in.readFile(path)
	if err != nil {
		return "", err
	}
	if len(data) > spec.MaxFileSize {
		return "", fmt.Errorf("%s is larger than the limit of %d KiB", path, spec.MaxFileSize>>10)
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	return text, fileError(path, err)
}

// readAddresses reads a URL from each line that is no comment. Its errors never quote one.
func (in *input) readAddresses(path string) (addresses []string, _ error) {
	if notify.Check(path) == nil {
		return nil, errors.New("it takes a file; give a URL with --notify")
	}
	text, err := in.readText(path)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		if err := notify.Check(line); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		addresses = append(addresses, line)
	}
	if addresses == nil {
		return nil, fmt.Errorf("%s has no URL; put one on each line", path)
	}
	return addresses, nil
}

// readUpTo reads the start of a file, or for "-" of standard input.
func (in *input) readUpTo(limit int64, path string) ([]byte, error) {
	if path == "-" {
		if in.stdinTaken {
			return nil, errors.New("standard input can be read only once; put one of the two in a file")
		}
		in.stdinTaken = true
		return readLimited(limit, stdinName, os.Stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fileError(path, err)
	}
	defer file.Close()
	return readLimited(limit, path, file)
}

func readLimited(limit int64, name string, r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(r, limit))
	return text, fileError(name, err)
}

// readRecord reads a saved plan or an audit log, which may be gzipped.
func (in *input) readRecord(path string) ([]byte, error) {
	text, err := in.readUpTo(maxRecordSize+1, path)
	if path == "-" {
		path = stdinName
	}
	if err == nil && len(text) <= maxRecordSize && bytes.HasPrefix(text, []byte{0x1f, 0x8b}) {
		var unzipped io.Reader
		if unzipped, err = gzip.NewReader(bytes.NewReader(text)); err != nil {
			return nil, fileError(path, err)
		}
		text, err = readLimited(maxRecordSize+1, path, unzipped)
	}
	if len(text) > maxRecordSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxRecordSize>>20)
	}
	return text, err
}

// writeFile replaces a file only once all of it is written. No path, or "-", is standard output.
func writeFile(path string, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(os.Stdout)
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() { // a link, a pipe or a device
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return fileError(path, err)
		}
		return fileError(path, cmp.Or(write(file), file.Close()))
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".runbook-*")
	if err != nil {
		return fileError(path, err)
	}
	defer os.Remove(file.Name())
	if err := cmp.Or(write(file), file.Close()); err != nil {
		return fileError(path, err)
	}
	return fileError(path, os.Rename(file.Name(), path))
}

func writeBytes(path string, text []byte) error {
	return writeFile(path, func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	})
}

// rewriteFile is writeBytes for a file that others share. It keeps its mode, its place behind a
// link, and its compression.
func rewriteFile(path string, text []byte) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return fileError(path, err)
	}
	info, err := os.Stat(target)
	if err != nil {
		return fileError(path, err)
	}
	err = writeFile(target, func(w io.Writer) error {
		if filepath.Ext(target) != ".gz" {
			_, err := w.Write(text)
			return err
		}
		zipped := gzip.NewWriter(w)
		_, err := zipped.Write(text)
		return cmp.Or(err, zipped.Close())
	})
	return cmp.Or(err, fileError(path, os.Chmod(target, info.Mode())))
}

// exclusively keeps two people from rewriting one file at once, and losing one's edit. The lock
// is on its folder, since the file itself is replaced.
func exclusively(path string, do func() error) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return fileError(path, err)
	}
	folder := flock.New(filepath.Dir(target), flock.SetFlag(os.O_RDONLY))
	_ = folder.Lock() // some file systems have no locks
	defer folder.Close()
	return do()
}

// namesFile reports whether an argument is a file's name, rather than a run's id.
func namesFile(argument string) bool {
	info, err := os.Stat(argument)
	return argument == "-" || err == nil && !info.IsDir() || strings.ContainsAny(argument, `/\`) ||
		slices.Contains([]string{".json", ".jsonl", ".log", ".plan", ".gz"}, filepath.Ext(argument))
}

// fileError starts with the user's name for the file, and not with the system call.
func fileError(path string, err error) error {
	if err == nil {
		return nil
	}
	if call, ok := errors.AsType[*os.PathError](err); ok {
		err = call.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
