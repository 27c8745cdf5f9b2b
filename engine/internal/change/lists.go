package change

import (
	"fmt"
	"strconv"
)

// wholeEntries are the lists whose entries are values in themselves, with how
// each is identified. Any other list is edited by entry only if every entry has
// a name, and then field by field.
var wholeEntries = map[string]func(entry map[string]any) string{
	"taints": func(e map[string]any) string {
		return word(e, "key") + ":" + word(e, "effect")
	},
	"tolerations": tolerationIdentity,
	"topologySpreadConstraints": func(e map[string]any) string {
		return word(e, "topologyKey") + ":" + word(e, "whenUnsatisfiable")
	},
}

// tolerationIdentity is the whole value, with no operator read as Equal.
func tolerationIdentity(e map[string]any) string {
	identity := word(e, "key")
	switch operator := word(e, "operator"); operator {
	case "", "Equal":
		identity += "=" + word(e, "value")
	case "Exists":
	default:
		identity += " " + operator + " " + word(e, "value")
	}
	identity += ":" + word(e, "effect")
	if seconds := e["tolerationSeconds"]; seconds != nil {
		identity += fmt.Sprintf(" for %vs", seconds)
	}
	return identity
}

func word(entry map[string]any, key string) string {
	s, _ := entry[key].(string)
	return s
}

// Identity returns what identifies entry in the list of that name, or "" if
// nothing does.
func Identity(list string, entry any) string {
	if finalizer, isText := entry.(string); isText && list == "finalizers" {
		return finalizer
	}
	fields, isMap := entry.(map[string]any)
	if !isMap {
		return ""
	}
	if identify := wholeEntries[list]; identify != nil {
		return identify(fields)
	}
	if name := word(fields, "name"); name != "" {
		return "name=" + name
	}
	return ""
}

// identities returns each entry's identity, with repeats numbered, or nil if
// the list cannot be edited by entry.
func identities(name string, list []any) []string {
	ids := make([]string, len(list))
	seen := make(map[string]int, len(list))
	for i, entry := range list {
		id := Identity(name, entry)
		if id == "" {
			return nil
		}
		seen[id]++
		if seen[id] > 1 {
			id += " #" + strconv.Itoa(seen[id])
		}
		ids[i] = id
	}
	return ids
}
