package eval_test

import (
	"flag"
	"testing"
)

// TestMain seeds the property tests; -rapid.seed=0 tries other cases each time.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}
