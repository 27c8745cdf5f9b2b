package cli

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"regexp"
	"strings"

	"github.com/runbook/runbook/engine/internal/runner"
)

const makeKey = "make one with `openssl genpkey -algorithm ed25519`"

// keyStart is the first line of a key, unless that has been made a comment.
var keyStart = regexp.MustCompile(`(?m)^[ \t]*-----BEGIN`)

// readPublicKeys reads all the Ed25519 keys of a file. A comment before a key is its name.
func (in *input) readPublicKeys(path string) (keys []runner.Approver, _ error) {
	text, err := in.readText(path)
	if err != nil {
		return nil, err
	}
	text = strings.ReplaceAll(text, "----------BEGIN", "-----\n-----BEGIN") // files joined without a newline
	parts := keyStart.Split(text, -1)
	if len(parts) == 1 {
		return nil, fmt.Errorf("%s is not a key in PEM; %s", path, makeKey)
	}
	for i, part := range parts[1:] {
		where := path
		if len(parts) > 2 {
			where = fmt.Sprintf("key %d of %s", i+1, path)
		}
		public, _, err := parseKey(where, "-----BEGIN"+part)
		if err != nil {
			return nil, err
		}
		keys = append(keys, runner.Approver{Key: public, Name: lastComment(parts[i])})
	}
	return keys, nil
}

func lastComment(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	if comment, is := strings.CutPrefix(strings.TrimSpace(lines[len(lines)-1]), "#"); is && !strings.Contains(comment, "-----END") {
		return oneLine(comment)
	}
	return ""
}

// parseKey reads an Ed25519 key in PEM. A public key's text gives no private one.
func parseKey(path, text string) (_ ed25519.PublicKey, _ ed25519.PrivateKey, err error) {
	block, _ := pem.Decode([]byte(text))
	var key any
	switch {
	case block == nil:
		return nil, nil, fmt.Errorf("%s is not a key in PEM; %s", path, makeKey)
	case block.Type == "ENCRYPTED PRIVATE KEY":
		return nil, nil, fmt.Errorf("%s is encrypted; decrypt it with `openssl pkey`", path)
	case block.Type == "PUBLIC KEY":
		key, err = x509.ParsePKIXPublicKey(block.Bytes)
	case block.Type == "PRIVATE KEY":
		key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s is not a readable key: %w; %s", path, err, makeKey)
	}
	switch key := key.(type) {
	case ed25519.PublicKey:
		return key, nil, nil
	case ed25519.PrivateKey:
		return key.Public().(ed25519.PublicKey), key, nil
	}
	return nil, nil, fmt.Errorf("%s is not an Ed25519 key as openssl writes it; %s", path, makeKey)
}

func (in *input) readPrivateKey(path string) (ed25519.PrivateKey, error) {
	text, err := in.readText(path)
	if err != nil {
		return nil, err
	}
	_, private, err := parseKey(path, text)
	if err == nil && private == nil {
		err = fmt.Errorf("%s is a public key; signing takes the private one", path)
	}
	return private, err
}

func encodePrivateKey(key ed25519.PrivateKey) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

// encodePublicKeys returns what readPublicKeys reads.
func encodePublicKeys(keys []runner.Approver) (text []byte, _ error) {
	for _, key := range keys {
		der, err := x509.MarshalPKIXPublicKey(key.Key)
		if err != nil {
			return nil, err
		}
		text = fmt.Appendf(text, "# %s\n%s", key.Name, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
	}
	return text, nil
}
