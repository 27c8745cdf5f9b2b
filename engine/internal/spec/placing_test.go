package spec_test

import "testing"

func TestFaultsOfSteersAndDocumentsHaveTheirLines(t *testing.T) {
	_, err := parse(`steps:
  - name: Place
    place:
      <<: &config {resource: configmaps, name: settings, nodeSelector: a=b}
      steers: [{resource: deployments, name: web}]
  - name: Place
    place:
      <<: *config
      path: spec
      steers: [{resource: deployments}]
      operator: {nodeSelector: replaces}
  - name: Place
    place:
      <<: *config
      document: data.config.yaml
  - name: Place
    place:
      <<: *config
      overwrite: true
      remove: true
  - name: Patch
    patch:
      resource: configmaps
      name: settings
      document: data.settings
      strategic: {a: b}
  - name: Patch
    patch:
      resource: configmaps
      name: settings
      merge: {a: b}
      steers: [{resource: deployments, name: web}]
      inert: true
`)
	wantFaults(t, err,
		`test.yaml:8:7: … say where, with path or document`,
		`test.yaml:13:16: … there is no target`,
		`test.yaml:14:32: … did you mean "replace"?`,
		`test.yaml:18:7: … write data["config.yaml"]`,
		`test.yaml:22:7: … overwrite and remove are both set`,
		`test.yaml:29:7: … use merge or json`,
		`test.yaml:36:7: … and steers that some do`,
	)
}
