package plan

import (
	"slices"
	"testing"
)

func TestAForecastCallsTheLastWaitByItsName(t *testing.T) {
	notes := unwinding{unverified: map[string]string{"0": "a doubt", "10": "another"}}.forecast().Notes
	if want := []string{"the rollback's last wait: a doubt", "undoing step 10: another"}; !slices.Equal(notes, want) {
		t.Errorf("got %q, want %q", notes, want)
	}
}
