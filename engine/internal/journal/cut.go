package journal

import (
	"strings"
	"unicode/utf8"
)

// Head returns at most n bytes from the start of text. It cuts neither a character nor a
// secret in two, since half of a secret would not be masked. The text itself may end inside one.
func (s *Secrets) Head(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for {
		for n > 0 && !utf8.RuneStart(text[n]) {
			n--
		}
		start := s.startOfSecretAcross(text, n)
		if start == n {
			return text[:n]
		}
		n = start
	}
}

// startOfSecretAcross returns where a secret begins that a cut at n would split, or else n.
func (s *Secrets) startOfSecretAcross(text string, n int) int {
	if s == nil {
		return n
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for secret := range s.known {
		for start := max(0, n-len(secret)+1); start < n; start++ {
			if strings.HasPrefix(secret, text[start:min(len(text), start+len(secret))]) {
				return start
			}
		}
	}
	return n
}
