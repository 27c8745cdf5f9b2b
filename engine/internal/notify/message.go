package notify

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

// An Event is what a message is about.
type Event string

// The events.
const (
	Start    Event = "start"
	Refusal  Event = "refusal"
	Approval Event = "approval"
	Rollback Event = "rollback"
	End      Event = "end"
)

// A Message is the body of a request. Slack and Mattermost show its Text, and ignore the rest.
type Message struct {
	Text    string          `json:"text"`
	Event   Event           `json:"event"`
	RunID   string          `json:"runId"`
	Outcome journal.Outcome `json:"outcome,omitempty"`
}

// Compose fills in a format's %s verbs with users' text, each as a quotation that neither
// Slack nor Mattermost reads as a mention, a link or markup.
func Compose(format string, texts ...string) string {
	quoted := make([]any, len(texts))
	for i, each := range texts {
		quoted[i] = quote(each)
	}
	return fmt.Sprintf(format, quoted...)
}

// Slack reads <!channel> and <url|text> even inside backticks. A space of no width breaks up
// the rest, for a receiver that knows no backticks.
var defuse = strings.NewReplacer("`", "'", "<", "‹", ">", "›", "@", "@\u200b", "](", "]\u200b(", "://", ":\u200b//")

func quote(users string) string {
	const longest = 600
	words := strings.FieldsFunc(users, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	if len(words) == 0 {
		return "(none)"
	}
	return "`" + defuse.Replace(text.Shorten(strings.Join(words, " "), longest)) + "`"
}
