package cli

import (
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestAReaderThatStallsLosesLinesAndHoldsNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, pipe := io.Pipe()
		w, began := &impatient{to: pipe}, time.Now()
		for _, line := range []string{"first ", "second ", "third "} {
			fmt.Fprint(w, line)
		}
		if took := time.Since(began); took != stall {
			t.Errorf("three writes took %s", took)
		}
		read := make(chan []byte)
		go func() {
			text, _ := io.ReadAll(reader)
			read <- text
		}()
		synctest.Wait()
		fmt.Fprint(w, "fourth")
		pipe.Close()
		if got := string(<-read); got != "first fourth" {
			t.Errorf("the reader got %q", got)
		}
	})
}
