package unattended_test

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
)

// marker begins every secret. None is part of another, so each must be hidden for
// its own reason.
const marker = "Xyzzy7Plugh"

// spellings returns the marker as it is, and as base64 has it at each offset.
func spellings() []string {
	all := []string{marker}
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString([]byte(strings.Repeat(" ", offset) + marker))
		all = append(all, encoded[offset*2:len(encoded)-1])
	}
	return all
}

const handlesSecrets = `
params:
  password: {type: string, secret: true}
  chart: {type: string}
steps:
  - name: Read the login
    id: login
    confirm: {resource: secrets, namespace: shop, name: login}
  - name: Fail a check of it
    onFailure: warn
    assert:
      resource: secrets
      namespace: shop
      name: login
      each: fromBase64(object.data.password) == params.password
      message: It is ${{ fromBase64(object.data.password) }}, not ${{ params.password }}.
  - name: Fail a check of an annotated object
    onFailure: warn
    assert: {resource: configmaps, namespace: shop, name: applied, each: object.metadata.annotations == nil}
  - name: Change the login
    patch: {resource: secrets, namespace: shop, name: login, merge: {data: {password: "${{ toBase64(params.password) }}"}}}
  - name: Use both passwords
    apply:
      namespace: shop
      objects:
        - {apiVersion: v1, kind: Secret, metadata: {name: written}, stringData: {key: ` + marker + `-inline}}
        - apiVersion: v1
          kind: ConfigMap
          metadata: {name: derived}
          data:
            url: https://ada:${{ params.password }}@example.com
            header: ${{ toBase64("ada:" + params.password) }}
            former: ${{ steps.login.objects[0].data.password }}
  - name: Delete a Secret
    delete: {resource: secrets, namespace: shop, name: retired}
  - name: Delete an annotated object
    delete: {resource: configmaps, namespace: shop, name: applied}
  - name: Upgrade the release
    helm: {release: lumi, namespace: lumi, chart: "${{ params.chart }}", values: {gateway: {replicas: 2}, license: {key: "${{ params.password }}"}}}
outputs:
  password: ${{ params.password }}
  former: ${{ steps.login.objects[0].data }}`

func TestSecretsAppearInNoOutput_Full(t *testing.T) {
	s := newScene(t)
	chart := installLumi(t, s.Lab, "--set", "license.key="+marker+"-license,unused="+marker+"-value")
	s.RunKubectl(t, "apply", "-f", drive.File(t, "secrets.yaml", fmt.Sprintf(`
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop}, stringData: {password: %[1]s-login}}
---
{apiVersion: v1, kind: Secret, metadata: {name: retired, namespace: shop}, stringData: {key: %[1]s-retired}}`, marker)))
	s.Apply(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: applied, namespace: shop, annotations: {
  kubectl.kubernetes.io/last-applied-configuration: '{"data":{"key":"`+marker+`-applied"}}'}}}`)
	state := func() string {
		const form = `-o=jsonpath={range .items[*]}{.metadata.name} {.metadata.annotations} {.data.key} {.data.password}{"\n"}{end}`
		return s.RunKubectl(t, "get", "secrets,configmaps", "-n", "shop", "--field-selector", "metadata.name!=kube-root-ca.crt", form) +
			s.RunKubectl(t, "get", "secrets", "-n", "lumi", "-l", "owner!=helm", form)
	}

	clean := func(what, text string) {
		t.Helper()
		if text == "" {
			t.Errorf("%s is empty", what)
		}
		for _, spelling := range spellings() {
			if at := strings.Index(text, spelling); at >= 0 {
				t.Errorf("%s shows a secret: %s", what, text[max(at-300, 0):min(at+60, len(text))])
			}
		}
	}
	run := func(code int, args ...string) {
		t.Helper()
		output := s.Run(args...).Exits(code)
		clean(fmt.Sprint(args[0], " ", args[len(args)-1]), output.Stdout+output.Stderr)
	}
	folder := t.TempDir()
	plan, log := filepath.Join(folder, "plan.jsonl"), filepath.Join(folder, "audit.jsonl")
	runbook := drive.Runbook(t, handlesSecrets)
	with := func(command string, flags ...string) []string {
		return append([]string{command, runbook, "--set", "password=" + marker + "-param", "--set", "chart=" + chart}, flags...)
	}
	before := state()

	run(0, with("plan", "--out", plan, "--audit-log", log)...)
	run(0, with("plan", "-o", "json")...)
	run(0, with("snapshot")...)
	run(0, "snapshot")
	run(3, with("run", "--plan", plan, "--audit-log", log, "--set", "password="+marker+"-other")...)
	run(0, with("run", "--plan", plan, "--audit-log", log, "--run-id", "night")...)
	run(0, with("run", "--yes", "--run-id", "night", "-o", "json")...)
	run(3, with("run", "--yes", "--audit-log", log, "--run-id", "night", "--set", "password="+marker+"-other")...)
	if written := state(); !strings.Contains(written, base64.StdEncoding.EncodeToString([]byte(marker+"-param"))) {
		t.Errorf("the cluster lacks the real value:\n%s", written)
	}
	run(0, "rollback", "night", "--dry-run")
	run(0, "rollback", "night", "--yes", "--audit-log", log, "--log-format", "json", "-o", "json")
	equal(t, "after the rollback", state(), before)

	for _, format := range []string{"markdown", "html", "text", "json"} {
		run(0, "report", "night", "-o", format)
		run(0, "report", plan, "-o", format)
	}
	clean("the plan", read(t, plan))
	clean("the log", read(t, log))
	clean("the export", s.export("night"))
	clean("the Events", s.RunKubectl(t, "get", "events", "-n", stateNamespace, "-o", "yaml"))
	s.Run("audit", "verify", drive.File(t, "export.jsonl", s.export("night"))).Exits(0)
	s.Run("audit", "verify", log).Exits(0)
}
