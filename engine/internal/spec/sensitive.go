package spec

import (
	"strings"

	"gopkg.in/yaml.v3"
)

// holdsSecrets reports whether a file seems to have a Secret's data, or a secret
// parameter's default, written into it.
func holdsSecrets(root *yaml.Node) bool {
	var hasData, hasSecret bool
	var scan func(node *yaml.Node)
	scan = func(node *yaml.Node) {
		_, secret := lookup(node, "secret")
		_, fallback := lookup(node, "default")
		switch word := strings.ToLower(node.Value); {
		case secret != nil && fallback != nil, word == "stringdata":
			hasData, hasSecret = true, true
		case word == "data", strings.HasPrefix(word, "/data"), strings.HasPrefix(word, "/stringdata"):
			hasData = true
		case word == "secret", word == "secrets":
			hasSecret = true
		}
		for _, child := range node.Content {
			scan(child)
		}
	}
	scan(root)
	return hasData && hasSecret
}
