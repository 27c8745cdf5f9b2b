package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestAPrintedCommandHasTheConnectionFlagsButNoCredential(t *testing.T) {
	for given, want := range map[string]string{
		"":                                    "",
		"--context prod --token s3cret":       " --context prod",
		"--insecure-skip-tls-verify":          " --insecure-skip-tls-verify",
		"--request-timeout 5s":                " --request-timeout 5s",
		"--as ada --as-user-extra team=red":   " --as ada --as-user-extra team=red",
		"--proxy-url http://ada:s3cret@p:80":  " --proxy-url http://p:80",
		"--server https://ada:s3cret@api/k8s": " --server https://api/k8s",
	} {
		c, root := newConnection(), &cobra.Command{}
		c.addFlags(root)
		if err := root.ParseFlags(strings.Fields(given)); err != nil {
			t.Fatal(err)
		}
		if got := c.commandSuffix(); got != want {
			t.Errorf("%q gives %q, want %q", given, got, want)
		}
	}
}
