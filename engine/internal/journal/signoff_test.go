package journal

import (
	"crypto/ed25519"
	"testing"
)

func TestARecordThatIsAddedToAPlanVoidsItsApprovals(t *testing.T) {
	_, author, _ := ed25519.GenerateKey(nil)
	_, approver, _ := ed25519.GenerateKey(nil)
	j := &Journal{RunID: "plan", Key: author}
	j.Append(Record{Type: Started, Start: &Start{Rehearsal: true}, Actor: &Actor{}})
	j.Append(Record{Type: Ended, End: &End{Outcome: Succeeded}})
	approved, err := SignOff(j.Lines(), approver, Signoff{})
	if valid, _ := Signoffs(approved); err != nil || len(valid) != 1 {
		t.Fatalf("got %v and %v", valid, err)
	}
	for name, added := range map[string]Record{
		"a warning":                 {Type: Remarked, Reason: "the findings are known to be false"},
		"an approval with an actor": {Type: SignedOff, Signoff: &Signoff{}, Actor: &Actor{User: "the board"}},
	} {
		line, err := newLine(added, author)
		if err != nil {
			t.Fatal(err)
		}
		if valid, void := Signoffs(append(approved[:len(approved):len(approved)], line)); valid != nil || void == 0 {
			t.Errorf("after %s, %d approvals are valid and %d void", name, len(valid), void)
		}
	}
}
