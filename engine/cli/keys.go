package cli

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
)

const makeKey = "make one with `openssl genpkey -algorithm ed25519`"

// readKey reads an Ed25519 key in PEM. A public key's file gives no private one.
func (in *input) readKey(path string) (ed25519.PublicKey, ed25519.PrivateKey, error) {
	text, err := in.readFile(path)
	if err != nil {
		return nil, nil, err
	}
	block, _ := pem.Decode(text)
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
	_, private, err := in.readKey(path)
	if err == nil && private == nil {
		err = fmt.Errorf("%s is a public key; signing takes the private one", path)
	}
	return private, err
}

func encodePrivateKey(key ed25519.PrivateKey) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}
