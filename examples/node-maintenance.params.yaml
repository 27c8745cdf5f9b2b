# runbook run node-maintenance -f examples/node-maintenance.params.yaml
selector: pool=old
namespace: kube-system
image: registry.access.redhat.com/ubi9/ubi
privileged: true
# A reboot would kill the Job's pod, so the Job only sets a timer.
command: [chroot, /host, systemd-run, --on-active=30s, systemctl, reboot]
reboot: true
patience: 20m
