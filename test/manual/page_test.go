// Package manual holds the manual to the program: it types the commands that the pages show,
// and follows their links.
package manual

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// A page is one Markdown file of the checkout.
type page struct {
	path   string
	source []byte
	nodes  []ast.Node
}

func readPage(t *testing.T, name string) page {
	t.Helper()
	p := page{path: filepath.Join(drive.Root(), name)}
	var err error
	p.source, err = os.ReadFile(p.path)
	must(t, err)
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(p.source))
	must(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering {
			p.nodes = append(p.nodes, node)
		}
		return ast.WalkContinue, nil
	}))
	return p
}

// A block is the inside of a code fence.
type block struct {
	language, text string
	offset         int
}

func (p page) blocks() (blocks []block) {
	for _, node := range p.nodes {
		if code, is := node.(*ast.FencedCodeBlock); is && code.Lines().Len() > 0 {
			lines := code.Lines()
			blocks = append(blocks, block{language: string(code.Language(p.source)), text: string(lines.Value(p.source)), offset: lines.At(0).Start})
		}
	}
	return blocks
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
