package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// PodProcess is the process that runs a pod's container.
type PodProcess struct {
	// Pod is the pod as it was when the process started.
	Pod *corev1.Pod

	process    *process
	root       string
	terminated bool // has had its SIGTERM
}

// RunImage makes new pods whose first container has the image run binary as a
// process, once, whatever their restart policy. binary is the image's entry
// point, and also replaces the first word of a container's command.
//
// There is no container, so volumes are folders of the lab's, and mount paths
// in arguments and variables are rewritten to them. The pod's ServiceAccount
// token and namespace reach the process through KUBECONFIG.
func (k *Kubelet) RunImage(image, binary string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.images[image] = binary
	k.confined.Delete(image)
}

// Processes returns the pods' processes, ended ones too, in the order of their start.
func (k *Kubelet) Processes() []*PodProcess {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.processes)
}

// WaitProcess waits for Processes()[index] to start.
func (k *Kubelet) WaitProcess(t testing.TB, index int) *PodProcess {
	t.Helper()
	Eventually(t, func() error {
		if started := len(k.Processes()); started <= index {
			return fmt.Errorf("%d pods have started a process, want %d; waiting: %v", started, index+1, k.waiting())
		}
		return nil
	})
	return k.Processes()[index]
}

// waiting lists why containers cannot start.
func (k *Kubelet) waiting() (reasons []string) {
	for _, pod := range k.pods.List() {
		for _, container := range pod.(*corev1.Pod).Status.ContainerStatuses {
			if container.State.Waiting != nil {
				reasons = append(reasons, container.State.Waiting.Message)
			}
		}
	}
	return reasons
}

// Signal sends the process a signal, such as syscall.SIGKILL for a crash.
func (p *PodProcess) Signal(signal syscall.Signal) { p.process.signal(signal) }

// Wait waits for the process to end. It returns the exit code, or 128 plus the
// number of the signal that killed it.
func (p *PodProcess) Wait(t testing.TB) int {
	t.Helper()
	select {
	case <-p.process.done:
	case <-time.After(2 * patience):
		t.Fatalf("pod %s: still running; its output:\n%s", p.Pod.Name, p.Output())
	}
	return p.exitCode()
}

// Stdout returns what the process has written to standard output so far.
func (p *PodProcess) Stdout() string { return readAll(p.root + ".stdout") }

// Output returns its standard error so far, followed by its standard output.
func (p *PodProcess) Output() string { return readAll(p.process.logFile) + p.Stdout() }

// Path returns where a path in one of the container's mounts really is.
func (p *PodProcess) Path(inContainer string) string { return filepath.Join(p.root, inContainer) }

func readAll(file string) string {
	content, err := os.ReadFile(file)
	if err != nil {
		return err.Error()
	}
	return string(content)
}

func (p *PodProcess) exitCode() int {
	status := p.process.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

func (k *Kubelet) processOf(pod types.UID) *PodProcess {
	for _, p := range k.Processes() {
		if p.Pod.UID == pod {
			return p
		}
	}
	return nil
}

func (k *Kubelet) binaryFor(pod *corev1.Pod) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.images[pod.Spec.Containers[0].Image]
}

// launch starts the pod's process, or says in the pod's status why it cannot.
func (k *Kubelet) launch(ctx context.Context, pod *corev1.Pod, binary string) (time.Duration, error) {
	p, err := k.startContainer(ctx, pod, binary)
	if err != nil {
		status, container := *pod.Status.DeepCopy(), pod.Spec.Containers[0]
		status.ContainerStatuses = []corev1.ContainerStatus{{Name: container.Name, Image: container.Image, State: corev1.ContainerState{
			Waiting: &corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: err.Error()},
		}}}
		return 200 * time.Millisecond, k.report(ctx, pod, status)
	}
	k.mu.Lock()
	wanted := k.images[pod.Spec.Containers[0].Image] != "" // a reset may have come between
	if wanted {
		k.processes = append(k.processes, p)
	}
	k.mu.Unlock()
	if !wanted {
		p.process.kill()
	}
	go func() {
		<-p.process.done
		k.enqueue(pod)
	}()
	return k.supervise(ctx, pod, p)
}

// supervise keeps the pod's status true to its process, and ends the process
// of a deleted pod.
func (k *Kubelet) supervise(ctx context.Context, pod *corev1.Pod, p *PodProcess) (time.Duration, error) {
	if p.process.ended() {
		return 0, k.report(ctx, pod, endedStatus(pod, p.exitCode()))
	}
	if pod.DeletionTimestamp == nil {
		return 0, k.report(ctx, pod, runningStatus(pod, true))
	}
	k.terminate(p)
	left := max(time.Duration(*pod.DeletionGracePeriodSeconds)*time.Second, minimumGrace) - k.timeInPhase(pod)
	if left <= 0 {
		p.Signal(syscall.SIGKILL)
	}
	return left, nil
}

// minimumGrace is what a kubelet grants even to a pod that is deleted by force.
const minimumGrace = 2 * time.Second

// podRemoved ends the process of a pod that went without waiting for it.
func (k *Kubelet) podRemoved(pod *corev1.Pod) {
	if p := k.processOf(pod.UID); p != nil {
		k.terminate(p)
		time.AfterFunc(minimumGrace, func() { p.Signal(syscall.SIGKILL) })
	}
}

// terminate sends one SIGTERM, since a second can mean more to a program.
func (k *Kubelet) terminate(p *PodProcess) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !p.terminated {
		p.terminated = true
		p.Signal(syscall.SIGTERM)
	}
}
