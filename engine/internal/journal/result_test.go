package journal

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFoldGivesEachStepsNetChange(t *testing.T) {
	if diff := cmp.Diff(wrote("0", "3").Changes, finished("one", 5, nil).Result().Changes); diff != "" {
		t.Error(diff)
	}
	if changes := Fold([]Record{started(), wrote("a", "b"), wrote("b", "a")}).Changes; len(changes) > 0 {
		t.Errorf("there and back leaves %v", changes)
	}
}

func TestARunThatIsUndoneLaterEndsRolledBack(t *testing.T) {
	j := appendAll(finished("one", 3, nil), Record{Type: TookOver, Actor: &Actor{Action: "rollback"}}, Record{Type: Reversed})
	if state := j.Result().State(); state != Unfinished {
		t.Errorf("while it is undone it is %s", state)
	}
	undo := wrote("1", "0")
	undo.Changes[0].Undo = true
	if r := appendAll(j, undo, ended(Succeeded)).Result(); r.State() != RolledBack || len(r.Changes) != 1 || len(r.Reverted) != 1 || len(r.Actors) != 2 {
		t.Errorf("%+v", r)
	}
}
