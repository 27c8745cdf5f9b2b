// Runbook carries out a change to a Kubernetes cluster as one transaction.
package main

import (
	"os"

	"github.com/runbook/runbook/engine/cli"
)

func main() { os.Exit(cli.Main()) }
