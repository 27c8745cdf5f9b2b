// Package runbooks holds the built-in runbooks. Those under parts/ are what
// several of them share. Their tests are under tests/, which is not embedded.
package runbooks

import "embed"

// FS holds each built-in as NAME.yaml.
//
//go:embed *.yaml parts/*.yaml
var FS embed.FS
