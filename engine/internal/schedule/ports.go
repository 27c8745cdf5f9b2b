package schedule

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

const everyAddress = "0.0.0.0"

type hostPort struct {
	address  string
	protocol corev1.Protocol
	number   int32
}

type heldPort struct {
	hostPort
	holder *resident
}

// hostPorts returns the ports that a pod holds for as long as it runs, so those
// of an init container only if it is a sidecar.
func hostPorts(spec *corev1.PodSpec) []hostPort {
	var ports []hostPort
	collect := func(c *corev1.Container) {
		for _, port := range c.Ports {
			number := port.HostPort
			if number == 0 && spec.HostNetwork {
				number = port.ContainerPort // the API server's default for a pod, which a template lacks
			}
			if number > 0 {
				ports = append(ports, hostPort{cmp.Or(port.HostIP, everyAddress), cmp.Or(port.Protocol, corev1.ProtocolTCP), number})
			}
		}
	}
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			collect(c)
		}
	}
	for i := range spec.Containers {
		collect(&spec.Containers[i])
	}
	return ports
}

func (p hostPort) clashes(other hostPort) bool {
	return p.number == other.number && p.protocol == other.protocol &&
		(p.address == other.address || p.address == everyAddress || other.address == everyAddress)
}

func (p hostPort) String() string {
	port := strconv.Itoa(int(p.number))
	if p.address != everyAddress {
		port = net.JoinHostPort(p.address, port)
	}
	return port + "/" + string(p.protocol)
}

// portFilter wants one host port to be free.
type portFilter struct {
	want   hostPort
	absent []*resident
}

func (f *Fit) preparePorts() {
	for _, port := range hostPorts(&f.pod.Spec) {
		f.filters = append(f.filters, &portFilter{port, f.absent})
	}
}

func (pf *portFilter) holder(h *host) *resident {
	for _, held := range h.ports {
		if held.clashes(pf.want) && !slices.Contains(pf.absent, held.holder) {
			return held.holder
		}
	}
	return nil
}

func (pf *portFilter) admits(h *host) bool { return pf.holder(h) == nil }

func (pf *portFilter) refusals(h *host) []refusal {
	holder := pf.holder(h)
	return []refusal{refuse(RuleHostPort, pf.want.String(),
		fmt.Sprintf("host port %s is held by pod %s", pf.want, holder),
		fmt.Sprintf("move pod %s, or use another host port", holder))}
}
