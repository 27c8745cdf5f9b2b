package job

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // to know a zone's name wherever this runs

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// PodUIDVariable is the environment variable that tells a run which pod it is in.
const PodUIDVariable = "RUNBOOK_POD_UID"

const (
	runIDVariable = "RUNBOOK_RUN_ID"
	container     = "runbook"
	auditPath     = "/var/log/runbook"
)

func (b *builder) addWorkload(f files) {
	meta := b.meta(b.StateNamespace, b.Name)
	job := batchv1.JobSpec{
		BackoffLimit: new(int32(6)),
		// An outcome is final. A suspension or a disruption is nobody's fault, and
		// all else is a crash, which counts against the limit.
		PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{
			onExit(batchv1.PodFailurePolicyActionFailJob, 1, 2, 3, 4),
			onExit(batchv1.PodFailurePolicyActionIgnore, 5),
			{Action: batchv1.PodFailurePolicyActionIgnore, OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{
				{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue},
			}},
		}},
		Template: corev1.PodTemplateSpec{ObjectMeta: b.meta("", ""), Spec: b.pod(f)},
	}
	if b.Schedule == "" {
		b.add(&batchv1.Job{ObjectMeta: meta, Spec: job})
		return
	}
	b.add(&batchv1.CronJob{ObjectMeta: meta, Spec: batchv1.CronJobSpec{
		Schedule: b.Schedule, TimeZone: zoneOf(b.Window), ConcurrencyPolicy: batchv1.ForbidConcurrent,
		JobTemplate: batchv1.JobTemplateSpec{ObjectMeta: b.meta("", ""), Spec: job},
	}})
}

func onExit(action batchv1.PodFailurePolicyAction, codes ...int32) batchv1.PodFailurePolicyRule {
	return batchv1.PodFailurePolicyRule{Action: action, OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{
		ContainerName: new(container), Operator: batchv1.PodFailurePolicyOnExitCodesOpIn, Values: codes,
	}}
}

// zoneOf returns the time zone that a weekly window ends with, or nil.
func zoneOf(window string) *string {
	words := strings.Fields(window)
	if len(words) < 2 {
		return nil
	}
	zone := words[len(words)-1]
	if _, err := time.LoadLocation(zone); err != nil || zone == "Local" {
		return nil
	}
	return &zone
}

func (b *builder) pod(f files) corev1.PodSpec {
	run := corev1.Container{
		Name: container, Image: b.Image, Args: b.args(f),
		Env: []corev1.EnvVar{
			fromField(runIDVariable, "metadata.labels['"+batchv1.ControllerUidLabel+"']"),
			fromField(PodUIDVariable, "metadata.uid"),
		},
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("256Mi"),
		}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
	var volumes []corev1.Volume
	if len(f.sources) > 0 {
		volumes = append(volumes, corev1.Volume{Name: "files", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: f.sources}}})
		run.VolumeMounts = append(run.VolumeMounts, corev1.VolumeMount{Name: "files", MountPath: filesPath, ReadOnly: true})
	}
	if log := b.auditLog(); path.Dir(log) == auditPath {
		volumes = append(volumes, corev1.Volume{Name: "audit", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
		run.VolumeMounts = append(run.VolumeMounts, corev1.VolumeMount{Name: "audit", MountPath: auditPath})
		b.warn("the audit log %s is on an emptyDir and goes with the pod; to keep it, point the volume \"audit\" at a claim, or use `runbook audit export`", log)
	}
	return corev1.PodSpec{
		ServiceAccountName: cmp.Or(b.ServiceAccount, b.Name), RestartPolicy: corev1.RestartPolicyNever,
		Containers: []corev1.Container{run}, Volumes: volumes, Tolerations: tolerations(b.Taints),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}

// auditLog moves the log to where the pod can write, unless it is a stream.
func (b *builder) auditLog() string {
	if b.AuditLog == "" || b.AuditLog == "/dev/stdout" || b.AuditLog == "/dev/stderr" {
		return b.AuditLog
	}
	return path.Join(auditPath, filepath.Base(b.AuditLog))
}

func (b *builder) args(f files) []string {
	args := slices.Concat([]string{"run"}, f.args, []string{"--yes", "--namespace=" + b.Namespace, "--state-namespace=" + b.StateNamespace})
	for _, flag := range [][2]string{{"--window", b.Window}, {"--audit-log", b.auditLog()}, {"--run-id", b.RunID}} {
		if flag[1] != "" {
			args = append(args, flag[0]+"="+flag[1])
		}
	}
	args = append(args, b.Flags...)
	for i, arg := range args {
		args[i] = strings.ReplaceAll(arg, "$", "$$") // or the kubelet would expand $(NAME)
	}
	if b.RunID == "" {
		args = append(args, "--run-id=$("+runIDVariable+")")
	}
	return args
}

func fromField(name, field string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: field}}}
}

func tolerations(taints []corev1.Taint) []corev1.Toleration {
	var all []corev1.Toleration
	for _, taint := range taints {
		toleration := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect}
		if !slices.Contains(all, toleration) {
			all = append(all, toleration)
		}
	}
	return all
}
