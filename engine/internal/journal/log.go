package journal

import (
	"bytes"
	"errors"
	"io"
	"os"
)

// A Log is an audit log file. It may hold many chains, and a resumed run adds
// only the lines of its own that the file lacks. A nil Log takes nothing.
type Log struct {
	file    *os.File
	regular bool
	has     map[string]bool // by hash
}

// OpenLog opens the file at path for appending, and creates it if need be.
func OpenLog(path string) (*Log, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	log := &Log{file: file, has: map[string]bool{}}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		log.regular = true
		if err := log.index(path); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return log, nil
}

// index notes the lines that the file has. A last line that a crash cut short is
// dropped, since the journal still has it whole.
func (l *Log) index(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for raw := range bytes.Lines(text) {
		line, err := ParseLine(raw)
		l.has[line.Hash] = true
		switch {
		case bytes.HasSuffix(raw, []byte("\n")):
		case l.grewFrom(len(text)): // another run is in the middle of that line
		case err != nil && beginsRecord(raw):
			return l.file.Truncate(int64(len(text) - len(raw)))
		default:
			_, err := io.WriteString(l.file, "\n")
			return err
		}
	}
	return nil
}

func (l *Log) grewFrom(size int) bool {
	info, err := l.file.Stat()
	return err == nil && info.Size() > int64(size)
}

func beginsRecord(raw []byte) bool {
	opening := []byte(`{"version":`)
	return bytes.HasPrefix(raw, opening) || bytes.HasPrefix(opening, raw)
}

func (l *Log) catchUp(lines []Line) error {
	if l == nil {
		return nil
	}
	from := len(lines)
	for from > 0 && !l.has[lines[from-1].Hash] {
		from--
	}
	if from == len(lines) {
		return nil
	}
	if _, err := l.file.Write(Encode(lines[from:])); err != nil {
		return err
	}
	l.has[lines[len(lines)-1].Hash] = true
	if l.regular {
		return l.file.Sync()
	}
	return nil
}

// Close closes the file.
func (l *Log) Close() error {
	if l == nil {
		return nil
	}
	return l.file.Close()
}
