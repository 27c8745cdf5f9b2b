package journal

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"slices"
)

// Fingerprint names a key as `openssl pkey -pubin -outform DER | sha256sum` does.
func Fingerprint(key ed25519.PublicKey) string {
	der, _ := x509.MarshalPKIXPublicKey(key) // it knows this kind of key
	return "sha256:" + digest(der)
}

// planOf returns a saved plan without the approvals at its end. Whatever else has been added to
// it, which a reader would be shown, is an edit of the plan.
func planOf(chain []Line) []Line {
	n := len(chain)
	for n > 1 && chain[n-1].Type == SignedOff && chain[n-1].Actor == nil {
		n--
	}
	return chain[:n]
}

// PlanDigest covers a saved plan, less its approvals.
func PlanDigest(chain []Line) string { return "sha256:" + digest(Encode(planOf(chain))) }

// AuthoredBy reports whether the key has signed all of a saved plan.
func AuthoredBy(chain []Line, key ed25519.PublicKey) bool {
	return !slices.ContainsFunc(planOf(chain), func(line Line) bool { return !line.SignedBy(key) })
}

// SignOff returns a saved plan with one more approval, whose Login and Reason are given.
func SignOff(chain []Line, key ed25519.PrivateKey, s Signoff) ([]Line, error) {
	public, last := key.Public().(ed25519.PublicKey), chain[len(chain)-1]
	s.Key, s.Fingerprint = base64.StdEncoding.EncodeToString(public), Fingerprint(public)
	s.Plan, s.Time, s.ByAuthor = PlanDigest(chain), Now(), AuthoredBy(chain, public)
	line, err := newLine(Record{
		Version: Version, RunID: last.RunID, Seq: last.Seq + 1, Time: s.Time, Type: SignedOff, Signoff: &s, Prev: last.Hash,
	}, key)
	return append(slices.Clip(chain), line), err
}

// Signoffs returns the approvals of a saved plan, one for each key. It counts as void those
// that are of another text, or that their own keys have not signed.
func Signoffs(chain []Line) (valid []Signoff, void int) {
	plan := PlanDigest(chain)
	for _, line := range chain {
		if line.Type != SignedOff {
			continue
		}
		s := *line.Signoff
		key, _ := base64.StdEncoding.DecodeString(s.Key) // a broken one has signed nothing
		if s.Plan != plan || !line.SignedBy(key) {
			void++
			continue
		}
		// What an approver says of the key counts for nothing.
		s.Signer, s.ByAuthor, s.Counted = Signer{Fingerprint: Fingerprint(key)}, AuthoredBy(chain, key), false
		if !slices.ContainsFunc(valid, func(other Signoff) bool { return other.Signer == s.Signer }) {
			valid = append(valid, s)
		}
	}
	return valid, void
}

// ResultOf sums a chain up, with those of its approvals that are valid.
func ResultOf(chain []Line) *Result {
	result := Fold(Records(chain))
	if len(Body(chain)) < len(chain) {
		result.Approvals, _ = Signoffs(chain)
	}
	return result
}
