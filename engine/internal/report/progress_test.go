package report

import (
	"cmp"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/runbook/runbook/engine/internal/journal"
)

// A terminal keeps what a reader would see after each redraw.
type terminal struct {
	mu    sync.Mutex
	lines []string
}

var erasure = regexp.MustCompile(`^\r\x1b\[(\d*)A\x1b\[0?J`)

func (t *terminal) Write(frame []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := string(frame)
	if match := erasure.FindStringSubmatch(text); match != nil {
		up, _ := strconv.Atoi(cmp.Or(match[1], "1"))
		t.lines, text = t.lines[:len(t.lines)-up], text[len(match[0]):]
	}
	for line := range strings.Lines(text) {
		t.lines = append(t.lines, line)
	}
	return len(frame), nil
}

func (t *terminal) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.Join(t.lines, "")
}

func began(name string) journal.Record {
	return journal.Record{Type: journal.StepBegan, Step: &journal.Step{Key: "4", Name: name, Status: journal.Running}}
}

// advance moves the clock of a synctest bubble, and takes no real time.
func advance(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

func TestLiveLeavesEachStepOnce(t *testing.T) {
	var screen terminal
	progress := NewLive(&screen, Style{Width: 100})
	progress.Notice("rehearsing")
	for _, record := range recordsOf(rolledBackRun()) {
		progress.Record(record)
	}
	progress.Close()
	progress.Close()
	golden(t, "run-rolled-back.live.txt", screen.String())
}

func TestLiveShowsAWaitAsItGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen terminal
		progress := NewLive(&screen, Style{Width: 60})
		progress.Record(began("Wait for the rollout of every workload in the namespace"))
		progress.Update(Wait{StepKey: "4", Ready: 2, Total: 7, Waiting: []string{strings.Repeat("名", 80), "web-2 is Pending", "c", "d", "e"}, Deadline: time.Now().Add(time.Minute)})
		progress.Notice("the watch was lost")
		advance(12 * time.Second)
		golden(t, "waiting.live.txt", screen.String())
		for _, line := range screen.lines {
			if ansi.StringWidth(line) >= 60 {
				t.Errorf("this line would wrap, and could not be erased: %q", line)
			}
		}
		progress.Close()
		closed := screen.String()
		if !strings.Contains(closed, "unfinished") || strings.Contains(closed, "Pending") {
			t.Errorf("a step that never ended is left as:\n%s", closed)
		}
		progress.Record(began("late"))
		advance(time.Second)
		if screen.String() != closed {
			t.Errorf("wrote after Close:\n%s", screen.String())
		}
	})
}

func TestLiveLeavesAPromptAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen terminal
		progress := NewLive(&screen, Style{})
		defer progress.Close()
		progress.Notice("rehearsing")
		_, _ = screen.Write([]byte("Go ahead? y\n"))
		advance(time.Minute)
		progress.Record(began("Wait"))
		advance(time.Second)
		if !strings.HasPrefix(screen.String(), "· rehearsing\nGo ahead? y\n") {
			t.Errorf("got:\n%s", screen.String())
		}
	})
}

func TestAStepThatAsksOnTheTerminalIsNotCalledUnfinished(t *testing.T) {
	var screen terminal
	progress := NewLive(&screen, Style{})
	progress.Record(began("Ask"))
	progress.Record(journal.Record{Type: journal.Asked, Question: &journal.Question{Step: "4"}})
	progress.Close()
	if got := screen.String(); got != "  ? 4 Needs an approval\n" {
		t.Errorf("got %q", got)
	}
}

func TestALongWaitIsLoggedNowAndThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		progress := asLog(&out)
		progress.Record(began("Wait"))
		for ready := range 600 {
			progress.Update(Wait{StepKey: "4", Ready: ready, Total: 600, Waiting: []string{"web-2 is Pending"}})
			advance(100 * time.Millisecond)
		}
		if got := strings.Count(out.String(), "web-2 is Pending"); got != 6 {
			t.Errorf("a minute's wait has %d lines, want 6:\n%s", got, out.String())
		}
	})
}

func TestAWaitWithoutNewsIsLoggedAtASlowPulse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out terminal
		progress := asLog(&out)
		defer progress.Close()
		wait := Wait{StepKey: "4", Total: 2, Waiting: []string{"web-2 is Pending"}, Deadline: time.Now().Add(time.Hour)}
		progress.Record(began("Wait"))
		for range 150 {
			progress.Update(wait)
			advance(time.Second)
		}
		wait.Ready = 1
		progress.Update(wait)
		advance(70 * time.Second)
		progress.Update(Wait{StepKey: "4", Ready: 2, Total: 2})
		advance(time.Minute)
		progress.Record(journal.Record{Type: journal.StepEnded, Step: &journal.Step{Key: "4", Name: "Wait", Status: journal.Passed}})
		advance(time.Hour)
		golden(t, "waiting.log.txt", out.String())
	})
}

func TestLiveSpellsOutOnlyALoopsFirstRound(t *testing.T) {
	r := rollingPlan(3)
	for style, want := range map[Style]int{{}: 1, {Verbose: true}: 3} {
		got := lasting(show(t, replayed(func(w io.Writer) Progress { return NewLive(w, style) }), r))
		if strings.Count(got, "+   unschedulable") != want || strings.Count(got, "Check the pool") != want || strings.Count(got, "Temporary: Cordon") != 3 {
			t.Errorf("with %+v it shows\n%s", style, got)
		}
	}
}
