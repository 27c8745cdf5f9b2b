package manual

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

var update = flag.Bool("update", false, "write what the commands print into the pages")

// A reader follows a page in a folder that has the checkout's examples.
type reader struct {
	t                       *testing.T
	folder, bin, kubeconfig string
	// code is the last command's exit code.
	code int
}

func newReader(t *testing.T) *reader {
	r := &reader{t: t, folder: t.TempDir(), bin: t.TempDir(), kubeconfig: os.DevNull}
	must(t, os.Symlink(filepath.Join(drive.Root(), "examples"), filepath.Join(r.folder, "examples")))
	must(t, os.Symlink(drive.Binary(t), filepath.Join(r.bin, "runbook")))
	return r
}

// give has a shell run a command, and returns what the terminal would show.
func (r *reader) give(command string) string {
	shell := exec.CommandContext(r.t.Context(), "sh", "-c", fmt.Sprintf("(exit %d); %s", r.code, command))
	shell.Dir = r.folder
	shell.Env = append(os.Environ(), "PATH="+r.bin+":"+os.Getenv("PATH"), "KUBECONFIG="+r.kubeconfig, "NO_COLOR=1")
	output, err := shell.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		must(r.t, err)
	}
	r.code = shell.ProcessState.ExitCode()
	return string(output)
}

var (
	// fileName is the first line of a block that the reader saves, or adds to the end of that file.
	fileName = regexp.MustCompile(`^# (\S+\.yaml)(, continued)?\n`)
	prompt   = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)\n`)
)

func (r *reader) save(b block) {
	named := fileName.FindStringSubmatch(b.text)
	if named == nil {
		return
	}
	path, text := filepath.Join(r.folder, named[1]), b.text
	if named[2] != "" {
		earlier, err := os.ReadFile(path)
		must(r.t, err)
		text = string(earlier) + text
	}
	must(r.t, os.WriteFile(path, []byte(text), 0o600))
}

// replay gives the commands of a console block, and returns the block as it really is.
func (r *reader) replay(b block) string {
	var screen strings.Builder
	for _, typed := range prompt.FindAllStringSubmatch(b.text, -1) {
		screen.WriteString(typed[0] + r.give(typed[1]))
	}
	return screen.String()
}

// shows reports whether a block is the screen. A line that is only "…" stands for some lines.
func shows(b block, screen string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(b.text), "\n…\n", "\n(?:.*\n)+")
	return regexp.MustCompile("^" + pattern + "$").MatchString(screen)
}

func TestThePagesShowWhatTheirCommandsPrint(t *testing.T) {
	for _, name := range []string{"README.md", "docs/tutorial.md"} {
		t.Run(name, func(t *testing.T) {
			p, r := readPage(t, name), newReader(t)
			corrected, replayed := string(p.source), 0
			for _, b := range p.blocks() {
				r.save(b)
				if b.language != "console" {
					continue
				}
				replayed++
				switch screen := r.replay(b); {
				case shows(b, screen):
				case *update:
					start := b.offset + len(corrected) - len(p.source)
					corrected = corrected[:start] + screen + corrected[start+len(b.text):]
				default:
					line := 1 + strings.Count(string(p.source[:b.offset]), "\n")
					t.Errorf("%s:%d is out of date; `go test ./test/manual -short -update` rewrites it (-page +program):\n%s", name, line, cmp.Diff(b.text, screen))
				}
			}
			if replayed == 0 {
				t.Error("it has no console block")
			}
			if *update {
				must(t, os.WriteFile(p.path, []byte(corrected), 0o600))
			}
		})
	}
}

var asksFirst = regexp.MustCompile(`^runbook (run|rollback) `)

// The tutorial's last block is for a cluster.
func TestTheTutorialOnACluster_Full(t *testing.T) {
	l := lab.Acquire(t)
	l.AddNodes(t, lab.Nodes("worker-1", "worker-2", "worker-3")...)
	l.RunKubectl(t, "create", "deployment", "web", "--image=web", "--replicas=3")
	l.WaitSettled(t, "default")
	var jobs atomic.Int32
	l.Kubelet.OnJob(func(context.Context, lab.Call) int {
		jobs.Add(1)
		return 0
	})
	before := drive.Capture(t, l, "nodes")
	r := newReader(t)
	r.kubeconfig = l.Kubeconfig

	blocks := readPage(t, "docs/tutorial.md").blocks()
	for _, b := range blocks {
		r.save(b)
	}
	for command := range strings.Lines(blocks[len(blocks)-1].text) {
		output := r.give(asksFirst.ReplaceAllString(command, "${0}--yes "))
		if r.code != 0 {
			t.Fatalf("exit %d from %s%s", r.code, command, output)
		}
	}

	if got := jobs.Load(); got != 2 {
		t.Errorf("%d Jobs have run, want one on each of two nodes", got)
	}
	before.Holds()
}
