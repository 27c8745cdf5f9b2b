package lab

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

var errPortTaken = errors.New("its port is taken")

// sandbox is a folder and a process group that cannot outlive this process.
//
// The group's leader is a shell that reads from a pipe which only we hold.
// However we end, the kernel closes the pipe and the shell kills its group.
// A second shell, outside the group, waits for that and removes the folder.
type sandbox struct {
	dir             string
	lifeline        io.Closer
	leader, sweeper *exec.Cmd
}

func newSandbox() (_ *sandbox, err error) {
	dir, err := os.MkdirTemp("", "runbook-lab-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			os.RemoveAll(dir)
		}
	}()
	s := &sandbox{
		dir:    dir,
		leader: exec.Command("/bin/sh", "-c", `read line; kill -s KILL 0`),
		// A dying program can still create a file, hence the second attempt.
		sweeper: exec.Command("/bin/sh", "-c", `read line; rm -rf "$1" || { sleep 1; rm -rf "$1"; }`, "sh", dir),
	}
	s.leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	s.sweeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if s.sweeper.Stdin, err = s.leader.StdoutPipe(); err != nil {
		return nil, err
	}
	if s.lifeline, err = s.leader.StdinPipe(); err != nil {
		return nil, err
	}
	if err := s.leader.Start(); err != nil {
		return nil, err
	}
	if err := s.sweeper.Start(); err != nil {
		s.lifeline.Close()
		return nil, errors.Join(err, s.leader.Wait())
	}
	return s, nil
}

func (s *sandbox) close() {
	s.lifeline.Close()
	_ = s.leader.Wait() // it has killed itself
	_ = s.sweeper.Wait()
}

func (s *sandbox) path(name string) string { return filepath.Join(s.dir, name) }

// start runs cmd in the sandbox's process group, with its output in logFile
// unless cmd directs it elsewhere.
func (s *sandbox) start(cmd *exec.Cmd, logFile string) (*process, error) {
	log, err := os.Create(logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stderr = log
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: s.leader.Process.Pid}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, logFile: logFile, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
		close(p.done)
	}()
	return p, nil
}

// process is a program that was started in a sandbox.
type process struct {
	cmd     *exec.Cmd
	logFile string
	done    chan struct{}
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// signal does nothing to a process that has ended.
func (p *process) signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.done
}

// failure explains why a program that should be running is not.
func (p *process) failure() error {
	if !p.ended() {
		return nil
	}
	name := filepath.Base(p.cmd.Path)
	log, _ := os.ReadFile(p.logFile)
	if bytes.Contains(log, []byte("address already in use")) {
		return fmt.Errorf("%s: %w", name, errPortTaken)
	}
	return fmt.Errorf("%s: %s; its log ends:\n%s", name, p.cmd.ProcessState, log[max(0, len(log)-2000):])
}
