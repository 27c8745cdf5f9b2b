package cli

import (
	"testing"

	"github.com/runbook/runbook/engine/internal/journal"
)

func TestTheQuestionSaysWhichWayTheRunWillGo(t *testing.T) {
	for _, test := range []struct {
		op     operation
		undone bool
		want   string
	}{
		{op: operation{question: "Resume run night", command: journal.ResumeCommand}, want: "Resume run night"},
		{op: operation{question: "Resume run night", command: journal.ResumeCommand}, undone: true, want: "Finish rolling back run night"},
		{op: operation{question: "Roll back run night", command: journal.RollbackCommand}, undone: true, want: "Roll back run night"},
	} {
		if got := test.op.questionAbout(&journal.Result{RunID: "night", Undone: test.undone}); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}
