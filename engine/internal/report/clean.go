// Package report owns how runs and plans look: on a terminal, in a log, and as
// JSON, Markdown and HTML. A result is first put into words, as a view, which
// each format lays out and escapes in its own way. The package reads no
// cluster, and hides no secrets: the journal has done that.
package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Clean makes text from the cluster or the user inert on a terminal. Control
// characters, invisible formatting such as bidi marks, and invalid bytes are
// spelt out, as in \x1b. Line breaks and tabs stay.
func Clean(text string) string {
	if isClean(text) {
		return text
	}
	var b strings.Builder
	for text = strings.ReplaceAll(text, "\r\n", "\n"); text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case size == 1 && (r == utf8.RuneError || isActive(r)):
			fmt.Fprintf(&b, `\x%02x`, text[0])
		case !isActive(r):
			b.WriteRune(r)
		case r > 0xffff:
			fmt.Fprintf(&b, `\U%08x`, r)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
		text = text[size:]
	}
	return b.String()
}

func isClean(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, isActive)
}

// isActive reports whether r does something to the text around it.
func isActive(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// oneLine is Clean for text that must not start a line of its own.
func oneLine(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(Clean(text), "\n", `\n`), "\t", " ")
}

// linesOf splits a message into its lines. An empty message has none.
func linesOf(text string) []string {
	text = strings.TrimRight(text, "\r\n")
	if text == "" {
		return nil
	}
	return strings.Split(Clean(text), "\n")
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(Clean(text), "\n")
	return line
}

// JSON writes v as one indented document. What Clean would spell out is
// escaped, so the document is inert on a terminal and still decodes to v.
func JSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(inertJSON{w})
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		return fmt.Errorf("writing JSON: %w", err)
	}
	return nil
}

// inertJSON escapes the active characters in a whole document, without copying it.
type inertJSON struct{ io.Writer }

func (w inertJSON) Write(document []byte) (int, error) {
	buffered := bufio.NewWriter(w.Writer) // keeps the first error for Flush
	rest := document
	for i := bytes.IndexFunc(rest, isActive); i >= 0; i = bytes.IndexFunc(rest, isActive) {
		r, size := utf8.DecodeRune(rest[i:])
		_, _ = buffered.Write(rest[:i])
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(buffered, `\u%04x`, unit)
		}
		rest = rest[i+size:]
	}
	_, _ = buffered.Write(rest)
	return len(document), buffered.Flush()
}

// JSONLine is JSON on one line, for a stream.
func JSONLine(w io.Writer, v any) error {
	encoder := json.NewEncoder(inertJSON{w})
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}
