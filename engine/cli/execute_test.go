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
		{operation{question: "Resume run night", resumes: true}, false, "Resume run night"},
		{operation{question: "Resume run night", resumes: true}, true, "Finish rolling back run night"},
		{operation{question: "Roll back run night"}, true, "Roll back run night"},
	} {
		if got := test.op.questionAbout(&journal.Result{RunID: "night", Undone: test.undone}); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}
