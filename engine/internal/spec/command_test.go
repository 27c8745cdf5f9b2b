package spec_test

import (
	"testing"

	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
)

func jobWith(fields string) string {
	return `vars: {any: {none: null, words: [a, b], line: a b}}
steps:
- {name: Run, readOnly: true, job: {` + fields + `}}`
}

func TestEachEntryOfACommandIsOneArgument(t *testing.T) {
	for command, want := range map[string]spec.Command{
		`[ls, "${{ vars.any.line }}", "", 010, no, "${{ 1 + 1 }}"]`: {"ls", "a b", "", "010", "no", "2"},
		`'${{ concat(["ls"], vars.any.words) }}'`:                   {"ls", "a", "b"},
	} {
		tr := must(run(jobWith("image: a, command: " + command)))(t)
		wantEqual(t, tr.tasks[0].Action.(*step.Job).Command, want)
	}
}

func TestAJobThatWouldRunSomethingElseIsAFault(t *testing.T) {
	for fields, want := range map[string]string{
		`image: a, command: ls -l`:                         "test.yaml:6: … write [sh, -c, LINE]",
		`image: a, command: "${{ vars.any.line }}"`:        "must be a list",
		`image: a, command: "${{ vars.any.none }}"`:        "came out nil",
		`image: a, command: [rm, "${{ vars.any.none }}"]`:  "would shift",
		`image: a, command: '${{ ["rm", nil] }}'`:          "would shift",
		`image: a, command: [rm, null]`:                    "would shift",
		`image: a, command: [rm, "${{ vars.any.words }}"]`: "list",
		`image: a, command: [echo, a: b]`:                  "put text in quotes",
		`image: a, command: []`:                            "is empty",
		`image: a, command: [""]`:                          "name the program",
		`image: a, node: ""`:                               "the node is empty",
		`command: [ls]`:                                    "nothing to run",
		`image: a, template: {spec: {containers: [{}]}}`:   "move image",
		`template: {containers: [{}]}`:                     "no spec.containers",

		`template: {spec: {restartPolicy: OnFailure, containers: [{}]}}`: "more than once",
	} {
		t.Run(fields, func(t *testing.T) {
			_, err := run(jobWith(fields))
			wantFaults(t, err, want)
		})
	}
}
