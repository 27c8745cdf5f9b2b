package applied_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// dice draw manifests from few enough parts that two of them overlap.
type dice struct{ *rand.Rand }

func (d dice) oneOf(options ...string) string { return options[d.IntN(len(options))] }

// someOf joins about half of the options, in any order.
func (d dice) someOf(options ...string) string {
	d.Shuffle(len(options), func(i, j int) { options[i], options[j] = options[j], options[i] })
	return strings.Join(options[:d.IntN(len(options)+1)], ", ")
}

func (d dice) entries(format string, keys ...string) string {
	for i, key := range keys {
		keys[i] = fmt.Sprintf(format, key, d.oneOf("x", "z"))
	}
	return d.someOf(keys...)
}

func (d dice) container(name string) string {
	return fmt.Sprintf("{name: %s, image: %s, %s}", name, d.oneOf("app:1", "app:2"), d.someOf(
		"env: ["+d.entries("{name: %s, value: %s}", "A", "B", "C")+"]",
		"args: ["+d.someOf("one", "two", "three")+"]",
		"ports: ["+d.someOf("{containerPort: 80}", "{containerPort: 443}")+"]",
		"resources: {requests: {"+d.someOf("cpu: "+d.oneOf("0.5", "100m", "1"), "memory: "+d.oneOf("1024Mi", "1G"))+"}}",
		"imagePullPolicy: "+d.oneOf("Always", "Never"),
	))
}

func (d dice) deployment(name string) string {
	containers := []string{d.container("main"), d.container("helper")}[:1+d.IntN(2)]
	pod := d.someOf(
		"nodeSelector: {"+d.entries("%s: %s", "pool", "zone")+"}",
		"tolerations: ["+d.entries("{key: %s, value: %s}", "a", "b")+"]",
		"volumes: ["+d.someOf("{name: data, "+d.oneOf("emptyDir: {}", "configMap: {name: c}", "secret: {secretName: s}")+"}", "{name: tmp, emptyDir: {}}")+"]",
		"hostNetwork: false",
		"terminationGracePeriodSeconds: "+d.oneOf("0", "5"),
	)
	spec := d.someOf("minReadySeconds: "+d.oneOf("0", "3"), "strategy: "+d.oneOf("{type: Recreate}", "{type: RollingUpdate, rollingUpdate: {maxSurge: 2}}"))
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, labels: {%s}}, spec: {replicas: 0, selector: {matchLabels: {app: a}},
  template: {metadata: {labels: {app: a}}, spec: {containers: [%s], %s}}, %s}}`, name, d.entries("%s: %s", "team", "tier"), strings.Join(containers, ", "), pod, spec)
}

func (d dice) service(name string) string {
	return service(name, "{name: http, port: 80, targetPort: "+d.oneOf("8080", "web")+"}, "+d.someOf("{name: https, port: 443}", "{name: metrics, port: 9090}"))
}

func (d dice) configMap(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {%s}}", name, d.entries("%s: %s", "a", "b.yaml", "c"))
}

func (d dice) role(name string) string {
	return role(name, d.someOf("{apiGroups: [''], resources: [pods], verbs: [get]}", "{apiGroups: [apps], resources: [deployments], verbs: [list]}"))
}
