// Package charts holds a Helm chart shaped like Imply Lumi Enterprise's, whose
// own chart is not public. Only the placement keys follow the vendor's document.
//
// For a release R it makes:
//
//   - StatefulSet R-data and Deployments R-virtual, R-coordinator, R-broker and
//     R-ingest, each with replicas, nodeSelector, affinity, tolerations and
//     topologySpreadConstraints under its own key. Ingest has a default toleration.
//   - Deployment R-gateway, which has no placement values.
//   - DaemonSet R-agent, from a subchart, with fixed tolerations.
//   - Secret R-license, from license.key.
//   - With hook.enabled, hook R-migrate: a ConfigMap, or a Job if hook.kind says so.
//
// Pods have the labels app.kubernetes.io/instance=R and
// app.kubernetes.io/component, such as "data". Installing is left to the caller.
package charts

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

//go:embed all:lumi
var files embed.FS

// The chart's name, and its version unless [Options] gives another.
const (
	Name    = "lumi"
	Version = "1.4.0"
)

// Options varies the chart. The zero value is the whole chart at [Version].
type Options struct {
	Version string
	// NoSubchart leaves out the agent.
	NoSubchart bool
}

const metadata = `apiVersion: v2
name: %s
description: A stand-in for Imply Lumi Enterprise.
version: %q
`

const dependencies = `dependencies:
  - name: agent
    version: 0.1.0
`

// WriteLumi writes the chart into dir, which must be empty or missing.
func WriteLumi(dir string, options Options) error {
	chart, err := fs.Sub(files, Name)
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, chart); err != nil {
		return err
	}
	text := fmt.Sprintf(metadata, Name, cmp.Or(options.Version, Version))
	if !options.NoSubchart {
		text += dependencies
	} else if err := os.RemoveAll(filepath.Join(dir, "charts")); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte(text), 0o644)
}
