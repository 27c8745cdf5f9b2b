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
)

// maxFileSize ends the reading of something that is not a file of ours.
const maxFileSize = 1 << 30

// readFile reads a file, or for "-" standard input.
func (a *app) readFile(path string) ([]byte, error) {
	if path == "-" {
		if a.stdinTaken {
			return nil, errors.New("standard input can be read only once; put one of the two in a file")
		}
		a.stdinTaken = true
		return readAll("standard input", os.Stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fileError(path, err)
	}
	defer file.Close()
	return readAll(path, file)
}

func readAll(name string, r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if err != nil {
		return nil, fileError(name, err)
	}
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, maxFileSize>>20)
	}
	return text, nil
}

// readRecord reads a saved plan or an audit log, which may be gzipped.
func (a *app) readRecord(path string) ([]byte, error) {
	text, err := a.readFile(path)
	if err != nil || !bytes.HasPrefix(text, []byte{0x1f, 0x8b}) {
		return text, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(text))
	if err != nil {
		return nil, fileError(path, err)
	}
	return readAll(path, unzipped)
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

// fileError starts with the user's name for the file, and not with the system call.
func fileError(path string, err error) error {
	if err == nil {
		return nil
	}
	if call := (*os.PathError)(nil); errors.As(err, &call) {
		err = call.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
