package cluster

import (
	"context"
	"errors"
	"io"
)

// Containers are the part of a cluster that runs programs. A rehearsal runs none, and
// fails each call with ErrUnknowable unless it can tell that the call would be refused.
type Containers interface {
	// Exec runs a command at most once, and returns its exit code. An error wraps ErrNotRun
	// if the command did not start, and ErrUncertain if nothing says how it ended.
	Exec(ctx context.Context, command Command) (exitCode int, _ error)
	// CreateJob is Write for a new Job that the run is going to start.
	CreateJob(ctx context.Context, w Write) (*Object, error)
}

// Logs are what containers have written. A rehearsal fails with ErrUnknowable.
type Logs interface {
	// Log copies a container's last lines, at most that many.
	Log(ctx context.Context, of Container, lines int64, to io.Writer) error
}

// A Container is one container of a pod.
type Container struct {
	Pod  Ref
	Name string
}

// A Command is a program to run in a container, without a shell or a terminal.
type Command struct {
	In   Container
	Args []string
	// Stdin may be nil.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// ErrNotRun marks the failure of a command that did not start.
var ErrNotRun = errors.New("the command could not be started")

// The subresources of pods that Containers and Logs use.
var (
	PodExec = Resource{Version: "v1", Plural: "pods/exec", Namespaced: true}
	PodLog  = Resource{Version: "v1", Plural: "pods/log", Namespaced: true}
)
