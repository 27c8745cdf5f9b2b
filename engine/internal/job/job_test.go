package job

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	rbac "k8s.io/component-helpers/auth/rbac/validation"
	"pgregory.net/rapid"

	"github.com/runbook/runbook/engine/internal/cluster"
)

func example() Spec {
	return Spec{
		Runbook: "move-web", Root: "move web.yaml", Image: "runbook:test", StateNamespace: "runbook-system", Namespace: "shop",
		Sources: map[string]string{"move web.yaml": "root", "../../parts/a.yaml": "far", "parts/a.yaml": "near", "builtin:x": "built in"},
		Params:  map[string]any{"token": "MARKER"}, Plan: []byte("plan"), SignKey: []byte("key"),
		Charts: map[string][]byte{"./lumi": {0x1f, 0x8b}}, AuditLog: "logs/audit.jsonl",
		Window: "Sat 22:00-04:00 Europe/Berlin", Flags: []string{"--ticket=$(HOME)"},
		Access: []cluster.Access{cluster.Nodes.Access("patch", "", "a"), cluster.Pods.Access("list", "shop", "")},
		Taints: []corev1.Taint{{Key: "a", Value: "1", Effect: "NoExecute"}, {Key: "a", Value: "2", Effect: "NoExecute"}},
	}
}

func build(t *testing.T, spec Spec) *Manifests {
	t.Helper()
	m, err := Build(spec)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func all[T any](t interface{ Fatal(...any) }, m *Manifests) (found []T) {
	for _, object := range m.Objects {
		typed, err := cluster.ToTyped(object)
		if err != nil {
			t.Fatal(err)
		}
		if wanted, ok := typed.(T); ok {
			found = append(found, wanted)
		}
	}
	return found
}

// mounted returns the pod's files by their paths.
func mounted(t *testing.T, m *Manifests) map[string]string {
	content := map[[2]string]string{}
	for _, c := range all[*corev1.ConfigMap](t, m) {
		for key, text := range c.Data {
			content[[2]string{c.Name, key}] = text
		}
	}
	for _, s := range all[*corev1.Secret](t, m) {
		for key, data := range s.Data {
			content[[2]string{s.Name, key}] = string(data)
		}
	}
	files := map[string]string{}
	for _, source := range all[*batchv1.Job](t, m)[0].Spec.Template.Spec.Volumes[0].Projected.Sources {
		if source.Secret != nil {
			source.ConfigMap = (*corev1.ConfigMapProjection)(source.Secret)
		}
		for _, item := range source.ConfigMap.Items {
			files[path.Join(filesPath, item.Path)] = content[[2]string{source.ConfigMap.Name, item.Key}]
		}
	}
	return files
}

func TestThePodFindsWhatItsArgumentsName(t *testing.T) {
	m := build(t, example())
	pod, files := all[*batchv1.Job](t, m)[0].Spec.Template.Spec, mounted(t, m)
	args := pod.Containers[0].Args
	for relative, want := range map[string]string{"move web.yaml": "root", "../../parts/a.yaml": "far", "parts/a.yaml": "near"} {
		if got := files[path.Join(path.Dir(args[1]), relative)]; got != want {
			t.Errorf("%s holds %q, want %q", relative, got, want)
		}
	}
	for _, arg := range args[1:] {
		if at := strings.Index(arg, filesPath); at >= 0 && files[arg[at:]] == "" {
			t.Errorf("%s names no file", arg)
		}
	}
	for _, want := range []string{"--namespace=shop", "--ticket=$$(HOME)", "--run-id=$(RUNBOOK_RUN_ID)", "--audit-log=/var/log/runbook/audit.jsonl"} {
		if !slices.Contains(args, want) {
			t.Errorf("%q lacks %s", args, want)
		}
	}
	if diff := cmp.Diff([]corev1.Toleration{{Key: "a", Operator: "Exists", Effect: "NoExecute"}}, pod.Tolerations); diff != "" {
		t.Error(diff)
	}
}

func TestSecretsStayInSecrets(t *testing.T) {
	spec := example()
	spec.Sources[spec.Root], spec.Sensitive = "MARKER", true
	if text, err := build(t, spec).YAML(); err != nil || bytes.Contains(text, []byte("MARKER")) {
		t.Errorf("%v\n%s", err, text)
	}
}

func TestNamesAreValidAndFollowTheContent(t *testing.T) {
	first, other := build(t, example()), example()
	other.Params["token"] = "another"
	if again := build(t, example()); again.Name != first.Name || build(t, other).Name == first.Name {
		t.Error("the name does not follow the content")
	}
	for _, other.Runbook = range []string{"", "Ünï_code.", strings.Repeat("long-", 60), strings.Repeat("a", 32) + "-b"} {
		if name := build(t, other).Name; len(name) > 52 || validation.IsDNS1123Label(name) != nil {
			t.Errorf("%q gives %q", other.Runbook, name)
		}
	}
}

func TestACronJobKeepsTheWindowsZone(t *testing.T) {
	spec := example()
	spec.Schedule = "0 22 * * SAT"
	if cron := all[*batchv1.CronJob](t, build(t, spec))[0].Spec; *cron.TimeZone != "Europe/Berlin" || cron.ConcurrencyPolicy != "Forbid" {
		t.Errorf("%+v", cron)
	}
}

func TestWhatCannotWorkIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*Spec){
		"--image":                  func(s *Spec) { s.Image = "" },
		"five fields":              func(s *Spec) { s.Schedule = "saturdays" },
		"only repeat":              func(s *Spec) { s.Schedule, s.RunID = "@daily", "one" },
		"chart ./lumi is 2048 KiB": func(s *Spec) { s.Charts["./lumi"] = make([]byte, 2<<20) },
		"wildcard":                 func(s *Spec) { s.Access[0].Verb = "*" },
	} {
		spec := example()
		spoil(&spec)
		if _, err := Build(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestANewNamespaceGetsNoRole(t *testing.T) {
	spec := example()
	spec.NewNamespaces = []string{"shop"}
	spec.AuditLog = ""
	spec.HasStateNamespace = true
	m := build(t, spec)
	if len(all[*rbacv1.Role](t, m)) != 0 || len(all[*rbacv1.ClusterRole](t, m)[0].Rules) != 2 || len(m.Warnings) != 1 {
		t.Errorf("%v\n%q", m.Objects, m.Warnings)
	}
}

func TestRolesGrantWhatIsNeededAndNoMore(t *testing.T) {
	var universe []cluster.Access
	for _, verb := range []string{"get", "patch", "delete"} {
		for _, resource := range []cluster.Resource{cluster.Pods, cluster.Secrets, cluster.Deployments} {
			for _, where := range [][2]string{{"", ""}, {"", "x"}, {"a", ""}, {"a", "x"}, {"a", "y"}, {"b", "x"}} {
				universe = append(universe, resource.Access(verb, where[0], where[1]))
			}
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		b := &builder{Spec: Spec{Access: rapid.SliceOf(rapid.SampledFrom(universe)).Draw(t, "needed")}}
		b.addRoles()
		for _, a := range universe {
			var held []rbacv1.PolicyRule
			for _, role := range all[*rbacv1.ClusterRole](t, &b.Manifests) {
				held = append(held, role.Rules...)
			}
			for _, role := range all[*rbacv1.Role](t, &b.Manifests) {
				if role.Namespace == a.Namespace {
					held = append(held, role.Rules...)
				}
			}
			needed := slices.ContainsFunc(b.Access, func(n cluster.Access) bool {
				return n.Verb == a.Verb && n.Resource == a.Resource && (n.Namespace == "" || n.Namespace == a.Namespace) && (n.Name == "" || n.Name == a.Name)
			})
			if granted, _ := rbac.Covers(held, rules([]cluster.Access{a})); granted != needed {
				t.Fatalf("%s: granted %t, needed %t", a, granted, needed)
			}
		}
	})
}
