package lab_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/lab"
)

const envVictim = "RUNBOOK_LAB_TEST_VICTIM"

// holdLab is the process that TestNothingOutlivesAKilledProcess kills.
func holdLab() {
	l, err := lab.Start(context.Background(), lab.Options{})
	if err != nil {
		panic(err)
	}
	fmt.Println(l.Dir())
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// processes maps the ids of live processes to their parents' ids.
func processes(t *testing.T) map[string]string {
	t.Helper()
	table, err := exec.Command("ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "stat=").Output()
	must(t, err)
	parents := map[string]string{}
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); !strings.HasPrefix(fields[2], "Z") {
			parents[fields[0]] = fields[1]
		}
	}
	return parents
}

func TestNothingOutlivesAKilledProcess(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the lab")
	}
	victim := exec.CommandContext(t.Context(), os.Args[0])
	victim.Env, victim.Stderr = append(os.Environ(), envVictim+"=1"), os.Stderr
	_, err := victim.StdinPipe()
	must(t, err)
	stdout, err := victim.StdoutPipe()
	must(t, err)
	must(t, victim.Start())
	dir, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)

	var children []string
	for pid, parent := range processes(t) {
		if parent == fmt.Sprint(victim.Process.Pid) {
			children = append(children, pid)
		}
	}
	equal(t, "children: four programs and two shells", len(children), 6)
	must(t, victim.Process.Kill())
	_ = victim.Wait()

	lab.Eventually(t, func() error {
		alive := processes(t)
		for _, pid := range children {
			if alive[pid] != "" {
				return fmt.Errorf("process %s lives", pid)
			}
		}
		if _, err := os.Stat(strings.TrimSpace(dir)); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("folder %s remains", dir)
		}
		return nil
	})
}
