package spec

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Files is a field that names files of manifests, and holds the objects in them. The
// files are read with the runbook, and are among its Sources.
type Files []map[string]any

// files decodes a path, or a list of them.
func (d decoder) files(node *yaml.Node, dst *Files, what string) outcome {
	if isNull(node) {
		return absent
	}
	paths, result := node.Content, known
	if node.Kind != yaml.SequenceNode {
		paths = []*yaml.Node{node}
	}
	for _, entry := range paths {
		switch {
		case entry.Tag == faultyTag:
			result = unknown
		case d.data || d.isTemplate(entry):
			result = d.failf(entry, "%s cannot come from an expression, since the files are read before the run; write each path out, and choose between steps with when", what)
		case entry.Kind != yaml.ScalarNode || isNull(entry) || entry.Value == "":
			result = d.failf(entry, "an entry of %s must be a file's path, not %s", what, describe(entry))
		default:
			objects, err := d.manifests(entry.Value)
			if err != nil {
				d.failf(entry, "cannot apply %q: %v", entry.Value, err)
			}
			if objects == nil {
				result = unknown
			}
			*dst = append(*dst, objects...)
		}
	}
	return result
}

// manifestsBeside reads a file that a runbook names, once. It returns nil without an
// error for a file whose faults it has noted.
func (in *loading) manifestsBeside(runbook, ref string) (Files, error) {
	name := path.Join(path.Dir(runbook), ref)
	switch {
	case path.IsAbs(ref):
		return nil, errAbsolute
	case strings.Contains(ref, "://"):
		return nil, errors.New("it is not a file; download it, and keep it beside the runbook")
	case strings.HasPrefix(runbook, builtinPrefix), strings.HasPrefix(name, builtinPrefix):
		return nil, errors.New("there are no files beside the built-ins; give the manifests under objects")
	}
	if objects, seen := in.manifests[name]; seen {
		return objects, nil
	}
	text, err := in.read(name)
	if errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(ref, "*?[") {
		return nil, errors.New("a path is no pattern; name each file, in the order in which to apply them")
	}
	if err != nil {
		return nil, err
	}
	if in.manifestsSize > MaxManifestsSize {
		return nil, errManifestsSize
	}
	doc := &document{name: filepath.Join(in.dir, name)}
	objects, faults := in.readManifests(doc, name, text)
	in.manifestsSize += len(doc.text)
	if in.manifestsSize > MaxManifestsSize {
		return nil, errManifestsSize
	}
	if strings.Contains(strings.ToLower(doc.text), "secret") {
		for _, fault := range faults {
			fault.Source = "" // a file that cannot be read may still hold a Secret
		}
	}
	if len(faults) > 0 {
		objects = nil
	}
	in.faults, in.sources[name], in.manifests[name] = append(in.faults, faults...), doc.text, objects
	return objects, nil
}

var errManifestsSize = fmt.Errorf("the manifests come to more than the limit of %d MiB; split the change into smaller runs", MaxManifestsSize>>20)

// readManifests returns the objects in a file, and notes whether it is sensitive.
func (in *loading) readManifests(doc *document, name string, text []byte) (objects Files, _ Errors) {
	roots, faults := doc.parse(text)
	if len(roots) == 0 && len(faults) == 0 {
		return nil, Errors{{File: doc.name, Message: "the file is empty; put manifests in it, or remove it from files"}}
	}
	d := decoder{document: doc, faults: &faults, data: true}
	for _, root := range roots {
		respellBools(root)
		objects = append(objects, d.objectsIn(root, nil)...)
	}
	if len(objects) == 0 && len(faults) == 0 {
		d.failf(roots[0], "the list is empty; put manifests in it, or remove the file from files")
	}
	isSecret := func(object map[string]any) bool { return object["kind"] == "Secret" }
	if slices.ContainsFunc(objects, isSecret) || slices.ContainsFunc(roots, holdsSecrets) {
		in.sensitive = append(in.sensitive, name)
	}
	return objects, faults
}

// objectsIn returns the object that a node is, or the items of a List. The items of a list
// of one kind, as the API server gives it, take what they lack from that list.
func (d decoder) objectsIn(node, list *yaml.Node) (objects Files) {
	if node.Tag == faultyTag {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		d.failf(node, "a manifest must be a map with apiVersion, kind and metadata; put a line of --- between manifests")
		return nil
	}
	if _, items := lookup(node, "items"); items != nil && strings.HasSuffix(textAt(node, "kind"), "List") {
		if items.Kind != yaml.SequenceNode && !isNull(items) {
			d.failf(items, "items must be a list of manifests")
			return nil
		}
		for _, item := range items.Content {
			objects = append(objects, d.objectsIn(item, node)...)
		}
		return objects
	}
	value, _ := d.dynamic(node, asYAML) // data has no faults but those of its YAML
	object := value.(map[string]any)
	if list != nil && object["kind"] == nil && object["apiVersion"] == nil {
		object["apiVersion"], object["kind"] = textAt(list, "apiVersion"), strings.TrimSuffix(textAt(list, "kind"), "List")
	}
	if err := checkIdentity(object); err != nil {
		d.judge(node, err)
	}
	return Files{object}
}

func checkIdentity(object map[string]any) error {
	apiVersion, _ := object["apiVersion"].(string)
	kind, _ := object["kind"].(string)
	metadata, _ := object["metadata"].(map[string]any)
	name, _ := metadata["name"].(string)
	switch {
	case apiVersion == "" || kind == "":
		return errors.New("a manifest needs apiVersion and kind")
	case strings.HasPrefix(apiVersion, "runbook/"):
		return Faultf("kind", "this is a runbook, not a manifest; to carry it out, name it under use")
	case strings.HasPrefix(apiVersion, "kustomize.config.k8s.io/"):
		return Faultf("kind", "this is input for Kustomize; save what `kubectl kustomize` prints, and name that file")
	case name == "":
		return Faultf("metadata", "the %s needs metadata.name, as text; a generated name could not be found again", kind)
	}
	return nil
}

func textAt(mapping *yaml.Node, key string) string {
	if _, value := lookup(mapping, key); value != nil {
		return value.Value
	}
	return ""
}

// kubectlBools are the words that kubectl, unlike YAML 1.2, reads as true or false.
var kubectlBools = map[string]string{
	"y": "true", "Y": "true", "yes": "true", "Yes": "true", "YES": "true", "on": "true", "On": "true", "ON": "true",
	"n": "false", "N": "false", "no": "false", "No": "false", "NO": "false", "off": "false", "Off": "false", "OFF": "false",
}

// respellBools makes a manifest mean what it means to kubectl, except where only text is valid.
func respellBools(node *yaml.Node) {
	if word, is := kubectlBools[node.Value]; is && node.Kind == yaml.ScalarNode && node.Style == 0 {
		node.Tag, node.Value = "!!bool", word
	}
	for i, child := range node.Content {
		isValue := node.Kind == yaml.MappingNode && i%2 == 1 && !slices.Contains(textMaps, node.Content[i-1].Value)
		if isValue || node.Kind == yaml.SequenceNode {
			respellBools(child)
		}
	}
}
