package job

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
)

const (
	// filesPath is where the pod finds its files.
	filesPath     = "/etc/runbook"
	builtinPrefix = "builtin:"
	// plainPlanSize is the size up to which a plan stays readable in the manifest.
	plainPlanSize = 128 << 10
)

// files is a volume, and the arguments that lead the run command to what is in it.
type files struct {
	sources []corev1.VolumeProjection
	args    []string
}

// addFiles adds the ConfigMaps and Secrets. What may be large has one to itself.
func (b *builder) addFiles() files {
	var f files
	root, runbooks := b.runbookFiles()
	f.args = append(f.args, root)
	add := b.addConfigMap
	if b.Sensitive {
		add = b.addSecret
	}
	for i, share := range shares(runbooks) {
		part := "runbook"
		if i > 0 {
			part = fmt.Sprintf("runbook-%d", i+1)
		}
		f.sources = append(f.sources, add(part, "file "+path.Base(slices.Min(slices.Collect(maps.Keys(share)))), share))
	}

	private := map[string][]byte{}
	if len(b.Params) > 0 {
		params, err := json.MarshalIndent(b.Params, "", "  ")
		private["params.json"], b.err = params, errors.Join(b.err, err)
		f.args = append(f.args, "--values="+filesPath+"/params.json")
	}
	if b.SignKey != nil {
		private["sign-key.pem"] = b.SignKey
		f.args = append(f.args, "--sign-key="+filesPath+"/sign-key.pem")
	}
	if b.Approvers != nil {
		private["approvers.pem"] = b.Approvers
		f.args = append(f.args, "--approvers="+filesPath+"/approvers.pem")
	}
	if b.Notify != nil {
		private["notify.txt"] = []byte(strings.Join(b.Notify, "\n") + "\n")
		f.args = append(f.args, "--notify-file="+filesPath+"/notify.txt")
	}
	if len(private) > 0 {
		f.sources = append(f.sources, b.addSecret("params", "the parameters", private))
	}

	if b.Plan != nil {
		name, plan := "plan.jsonl", b.Plan
		if len(plan) > plainPlanSize {
			name, plan = name+".gz", zip(plan)
		}
		f.sources = append(f.sources, b.addConfigMap("plan", "the saved plan", map[string][]byte{name: plan}))
		f.args = append(f.args, "--plan="+filesPath+"/"+name)
	}

	for i, chart := range slices.Sorted(maps.Keys(b.Charts)) {
		part := fmt.Sprintf("chart-%d", i+1)
		if size := len(b.Charts[chart]); size > corev1.MaxSecretSize {
			b.err = errors.Join(b.err, fmt.Errorf("chart %s is %d KiB packed, and a Job can carry 1024; push it to a registry and name it by its oci:// reference", chart, size>>10))
			continue
		}
		f.sources = append(f.sources, b.addSecret(part, "chart "+chart, map[string][]byte{part + ".tgz": b.Charts[chart]}))
		f.args = append(f.args, "--chart-file="+chart+"="+filesPath+"/"+part+".tgz")
	}
	return f
}

// runbookFiles lays the runbooks and their manifests out as they were, deep enough for every "../"
// to stay inside, and returns how the run command names the root.
func (b *builder) runbookFiles() (root string, byPath map[string][]byte) {
	depth := 0
	for name := range b.Sources {
		depth = max(depth, strings.Count("/"+path.Clean(name), "../"))
	}
	folder := "runbooks" + strings.Repeat("/_", depth)
	byPath = map[string][]byte{}
	for name, source := range b.Sources {
		if !strings.HasPrefix(name, builtinPrefix) {
			byPath[path.Join(folder, name)] = []byte(source)
		}
	}
	if builtin, found := strings.CutPrefix(b.Root, builtinPrefix); found {
		return builtin, byPath
	}
	return path.Join(filesPath, folder, b.Root), byPath
}

// shares divides files among as many objects as it takes to hold them.
func shares(byPath map[string][]byte) (all []map[string][]byte) {
	room := 0
	for _, name := range slices.Sorted(maps.Keys(byPath)) {
		content := byPath[name]
		if all == nil || len(content) > room {
			all, room = append(all, map[string][]byte{}), corev1.MaxSecretSize
		}
		all[len(all)-1][name] = content
		room -= len(content)
	}
	return all
}

func (b *builder) addConfigMap(part, what string, byPath map[string][]byte) corev1.VolumeProjection {
	object := &corev1.ConfigMap{
		ObjectMeta: b.meta(b.StateNamespace, b.Name+"-"+part), Immutable: new(true),
		Data: map[string]string{}, BinaryData: map[string][]byte{},
	}
	items := b.keys(what, byPath)
	for _, item := range items {
		if content := byPath[item.Path]; utf8.Valid(content) {
			object.Data[item.Key] = string(content)
		} else {
			object.BinaryData[item.Key] = content
		}
	}
	b.add(object)
	return corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: object.Name}, Items: items}}
}

func (b *builder) addSecret(part, what string, byPath map[string][]byte) corev1.VolumeProjection {
	object := &corev1.Secret{ObjectMeta: b.meta(b.StateNamespace, b.Name+"-"+part), Immutable: new(true), Data: map[string][]byte{}}
	items := b.keys(what, byPath)
	for _, item := range items {
		object.Data[item.Key] = byPath[item.Path]
	}
	b.add(object)
	return corev1.VolumeProjection{Secret: &corev1.SecretProjection{LocalObjectReference: corev1.LocalObjectReference{Name: object.Name}, Items: items}}
}

var notInKeys = regexp.MustCompile(`^\.+|[^-._a-zA-Z0-9]+`)

// keys gives each file a valid key of its own, and checks that they fit in one object.
func (b *builder) keys(what string, byPath map[string][]byte) []corev1.KeyToPath {
	var items []corev1.KeyToPath
	size, taken := 0, map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(byPath)) {
		base := notInKeys.ReplaceAllString(path.Base(name), "_")
		base = base[:min(len(base), 200)]
		key := base
		for n := 2; taken[key]; n++ {
			key = fmt.Sprintf("%d-%s", n, base)
		}
		taken[key], size = true, size+len(byPath[name])
		items = append(items, corev1.KeyToPath{Key: key, Path: name})
	}
	if size > corev1.MaxSecretSize {
		b.err = errors.Join(b.err, fmt.Errorf("%s: %d KiB is more than the 1024 that a Job can carry; split the change into smaller runs", what, size>>10))
	}
	return items
}

func zip(text []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(text) // a buffer takes everything
	_ = w.Close()
	return out.Bytes()
}
