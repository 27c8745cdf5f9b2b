package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark/ast"

	"github.com/runbook/runbook/test/drive"
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "examples/*.md"} {
		names, err := fs.Glob(os.DirFS(drive.Root()), pattern)
		if len(names) == 0 {
			t.Fatalf("no page is named %s: %v", pattern, err)
		}
		for _, name := range names {
			for _, link := range readPage(t, name).links() {
				checkLink(t, name, link)
			}
		}
	}
}

func checkLink(t *testing.T, from, link string) {
	file, anchor, _ := strings.Cut(link, "#")
	target := from
	if file != "" {
		target = filepath.Join(filepath.Dir(from), file)
	}
	if _, err := os.Stat(filepath.Join(drive.Root(), target)); err != nil {
		t.Errorf("%s links to %s, which does not exist", from, link)
		return
	}
	if anchor != "" && !slices.Contains(readPage(t, target).anchors(), anchor) {
		t.Errorf("%s links to %s, which has no such heading", from, link)
	}
}

// links returns those that stay in the checkout.
func (p page) links() (links []string) {
	for _, node := range p.nodes {
		switch node := node.(type) {
		case *ast.Link:
			links = append(links, string(node.Destination))
		case *ast.Image:
			links = append(links, string(node.Destination))
		}
	}
	return slices.DeleteFunc(links, func(link string) bool { return strings.Contains(link, "://") })
}

var punctuation = regexp.MustCompile(`[^\w -]`)

// anchors returns the headings as GitHub spells them in a link.
func (p page) anchors() (anchors []string) {
	for _, node := range p.nodes {
		if heading, is := node.(*ast.Heading); is {
			words := punctuation.ReplaceAllString(string(heading.Lines().Value(p.source)), "")
			anchors = append(anchors, strings.ReplaceAll(strings.ToLower(words), " ", "-"))
		}
	}
	return anchors
}
