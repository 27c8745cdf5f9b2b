package snapshot

import (
	"math"
	"reflect"
	"regexp"
	"slices"

	"gopkg.in/yaml.v3"
)

// scalar returns the value of the node at path. Its type may be nil.
func scalar(node *yaml.Node, path []string, t reflect.Type) any {
	tag, isText := node.ShortTag(), holdsText(path)
	if t != nil {
		isText = t.Kind() == reflect.String
	}
	switch {
	case isText && tag == "!!null":
		return ""
	case isTime(t) && tag != "!!null":
		return asRFC3339(node.Value)
	case isText, tag == "!!str":
		return node.Value
	}
	var value any
	if !slices.Contains([]string{"!!null", "!!bool", "!!int", "!!float"}, tag) || node.Decode(&value) != nil {
		return node.Value
	}
	if number, ok := value.(float64); ok && (math.IsInf(number, 0) || math.IsNaN(number)) {
		return node.Value
	}
	return value
}

var looseTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[T ]([\d:.]+) ?(?:(Z)|([+-]\d\d):?(\d\d))$`)

// asRFC3339 respells a time as YAML libraries and date(1) write it. One without
// a zone is ambiguous, and stays as it is.
func asRFC3339(text string) string {
	switch parts := looseTime.FindStringSubmatch(text); {
	case parts == nil:
		return text
	case parts[3] == "Z":
		return parts[1] + "T" + parts[2] + "Z"
	default:
		return parts[1] + "T" + parts[2] + parts[4] + ":" + parts[5]
	}
}

// holdsText reports whether Kubernetes has a string at path, where people write
// such things as true or 1.10 and mean exactly that. It serves where no Go type
// is known, as inside a custom resource.
func holdsText(path []string) bool {
	up := func(n int) string {
		if n >= len(path) {
			return ""
		}
		return path[len(path)-1-n]
	}
	// A schema has these names too, for maps that describe them.
	if up(2) == "properties" {
		return false
	}
	switch up(1) {
	case "labels", "annotations", "matchLabels", "nodeSelector":
		return true
	case "data":
		return len(path) == 2 || up(3) == "items"
	case "metadata":
		return slices.Contains([]string{"name", "namespace", "uid", "resourceVersion"}, up(0))
	case "values":
		return up(3) == "matchExpressions" || up(3) == "matchFields"
	}
	return up(0) == "nodeName" || up(0) == "value" && slices.Contains([]string{"taints", "tolerations", "env"}, up(2))
}
