package cli

import (
	"bytes"
	"io"
	"os"
	"sync"
	"time"
)

// stall is how long a write may take before its reader counts as gone.
const stall = time.Second

// An impatient writer is one that never holds a run up. While its reader takes nothing, it
// drops what it is given: the journal is the record, and the log only a view of it.
type impatient struct {
	to io.Writer
	mu sync.Mutex
	// stalled, if set, is closed when the write that took too long has ended.
	stalled chan struct{}
}

// stderr is where all logs and progress go.
var stderr = &impatient{to: os.Stderr}

func (w *impatient) Write(text []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stalled != nil {
		select {
		case <-w.stalled:
			w.stalled = nil
		default:
			return len(text), nil
		}
	}
	own, done := bytes.Clone(text), make(chan struct{})
	go func() {
		defer close(done)
		_, _ = w.to.Write(own) // there is nowhere left to say so
	}()
	select {
	case <-done:
	case <-time.After(stall):
		w.stalled = done
	}
	return len(text), nil
}
