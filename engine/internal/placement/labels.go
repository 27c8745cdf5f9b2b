package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// Labels are written as a map, or as `key=value,other=value`.
type Labels map[string]string

// Parse reads kubectl's spelling. A key alone has the empty value.
func (l *Labels) Parse(s string) error {
	*l = Labels{}
	for pair := range strings.SplitSeq(s, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, value, _ := strings.Cut(pair, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if earlier, repeated := (*l)[key]; repeated && earlier != value {
			return fmt.Errorf("label %s is given as both %q and %q; keep one", key, earlier, value)
		}
		(*l)[key] = value
	}
	return l.Validate()
}

// Validate checks the labels as the API server would.
func (l Labels) Validate() error {
	for _, key := range slices.Sorted(maps.Keys(l)) {
		if err := validatePair("label", key, l[key]); err != nil {
			return err
		}
	}
	return nil
}

func (l Labels) String() string { return labels.Set(l).String() }

// A Selector is a label selector that picks by something. It is written as
// kubectl takes it, or as a map of labels.
type Selector struct{ labels.Selector }

// Parse reads kubectl's spelling.
func (s *Selector) Parse(text string) (err error) {
	if strings.TrimSpace(text) == "" {
		return fmt.Errorf("the selector is empty, and would pick everything; give one, or write all: true")
	}
	if s.Selector, err = labels.Parse(text); err != nil {
		return fmt.Errorf("%q is not a label selector (%w); write it like role=web, or role in (a,b)", text, err)
	}
	return nil
}
