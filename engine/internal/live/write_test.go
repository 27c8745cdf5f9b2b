package live

import (
	"encoding/json"
	"testing"
)

func TestWhichMergePatchesAreAlsoStrategic(t *testing.T) {
	for text, want := range map[string]bool{
		`{"metadata": {"labels": {"a": "b", "c": null}}}`: true,
		`{"spec": {"taints": [{"key": "a"}]}}`:            true,
		`{"metadata": {"finalizers": ["a"]}}`:             false,
		`{"spec": {"podCIDRs": []}}`:                      false,
		`{"metadata": {"labels": {"$patch": "delete"}}}`:  false,
		`{"spec": {"taints": [{"$patch": "replace"}]}}`:   false,
	} {
		var patch map[string]any
		if err := json.Unmarshal([]byte(text), &patch); err != nil || alsoStrategic(patch) != want {
			t.Errorf("%s: want %t (%v)", text, want, err)
		}
	}
}
