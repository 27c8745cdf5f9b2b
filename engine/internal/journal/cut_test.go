package journal

import "testing"

func TestHeadSplitsNeitherASecretNorACharacter(t *testing.T) {
	secrets := &Secrets{}
	secrets.Add([]any{"open-sesame", "sesame-seeds"})
	for _, test := range []struct {
		text string
		n    int
		want string
	}{
		{"short", 5, "short"},
		{"né", 2, "n"},
		{"say open-sesame now", 10, "say "},
		{"say open-sesame now", 15, "say open-sesame"},
		{"say open-season now", 10, "say open-s"},
		{"say open-sesa", 10, "say "},
		{"say open-sesame-seeds", 18, "say "},
	} {
		if got := secrets.Head(test.text, test.n); got != test.want {
			t.Errorf("the first %d bytes of %q are %q, want %q", test.n, test.text, got, test.want)
		}
	}
}
