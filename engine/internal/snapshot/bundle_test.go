package snapshot

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFolderMayHoldOtherFiles(t *testing.T) {
	const node = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}}`
	for content, refusal := range map[string]string{
		`{"major": "1", "minor": "33"}`:       "",
		`["failed to list leases"]`:           "",
		`[{"name": "pods", "kind": "Pod"}]`:   "",
		`[{"groupVersion": "v1"}]`:            "",
		`{"items": [1, 2]}`:                   "",
		`42`:                                  "",
		"replicas: 2\nimage: {tag: v1}\n":     "",
		"a: b\n---\n" + node:                  "lacks apiVersion or kind",
		`{"metadata": {"name": "n2"}}`:        "lacks apiVersion or kind",
		`{"apiVersion": "v1", "kind": "NodeL`: "other.json",
	} {
		folder := t.TempDir()
		for name, text := range map[string]string{"nodes.json": node, "other.json": content} {
			if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		s, err := Load(folder)
		switch {
		case refusal != "" && (err == nil || !strings.Contains(err.Error(), refusal)):
			t.Errorf("%s: the error is %v, not %q", content, err, refusal)
		case refusal == "" && (err != nil || s.Len() != 1 || len(s.Skipped) != 1):
			t.Errorf("%s was not skipped: %v", content, err)
		}
	}
}
