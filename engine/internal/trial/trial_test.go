package trial

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const header = "apiVersion: runbook/v1\nkind: Runbook\nmetadata: {name: sample}\n"

// folder writes files beside shop.yaml, the examples' small cluster.
func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	shop, err := os.ReadFile("../../../examples/snapshots/shop.yaml")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	files["shop.yaml"] = string(shop)
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// suiteOf returns a test file whose one case starts on line 7.
func suiteOf(testCase string) string {
	return "apiVersion: runbook/v1\nkind: Test\nrunbook: sample.yaml\nsnapshot: shop.yaml\nnamespace: shop\ncases:\n- name: The case\n  " +
		strings.ReplaceAll(testCase, "\n", "\n  ") + "\n"
}

const part = header + `guards: [{name: Inner guard, assert: {that: "true"}}]
steps:
- {name: Mark, id: mark, label: {resource: nodes, name: worker-3, set: {part: "yes"}}}
- {name: Only inside, assert: {that: "true"}}`

func try(t *testing.T, runbook, suite string) *Report {
	t.Helper()
	report, err := Run(t.Context(), folder(t, map[string]string{"sample.yaml": header + runbook, "part.yaml": part, "sample.test.yaml": suite}))
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func shown(t *testing.T, report *Report) string {
	t.Helper()
	var text strings.Builder
	if err := report.WriteText(&text, OfAll); err != nil {
		t.Fatal(err)
	}
	return text.String() + report.Files[0].Errors.Error()
}

const nested = `
params: {token: {type: string, secret: true}, n: {type: int, default: 1}}
guards:
- {name: Errors are low, metric: {url: "http://prometheus.invalid", query: errors, that: value < 0.1}}
steps:
- {name: Mark, id: mark, label: {resource: nodes, name: worker-1, set: {mark: "yes"}}}
- {name: Borrow, id: borrow, use: part.yaml}
- name: Each
  forEach: [a, b, c]
  steps:
  - {name: "Label ${{ item }}", label: {resource: nodes, name: worker-2, set: {"${{ item }}": "yes"}}}
  - {name: Twin, assert: {that: "true"}}
- {name: Twin, assert: {that: "true"}}
- {name: Never, when: "false", assert: {that: "true"}}
- {name: Ask, readOnly: true, http: {url: "http://shop.invalid", token: "${{ params.token }}"}}`

func TestAFailureGoesToTheStepThatIsNamed(t *testing.T) {
	for name, key := range map[string]string{
		"mark": "1", "Mark": "1", "1": "1",
		"borrow": "2.1", "borrow > mark": "2.1", "Borrow > Mark": "2.1", "Only inside": "2.2", "2.2": "2.2",
		"Each": "3.1.1", "Each[3]": "3.3.1", "3.2": "3.2.1", "3": "3.1.1",
		"Label ${{ item }}": "3.1.1", "Each > Twin": "3.1.2", "Each[2] > Twin": "3.2.2", "3.3.2": "3.3.2", "3.*.2": "3.1.2",
	} {
		t.Run(name, func(t *testing.T) {
			report := try(t, nested, suiteOf(fmt.Sprintf(`given: {%q: {fail: true}}
expect:
  outcome: rolled-back
  that: ['result.reason startsWith "step %s ("', len(result.reverted) == len(result.changes), len(result.changes) > 0]`, name, key)))
			if !report.Passed {
				t.Error(shown(t, report))
			}
		})
	}
}

func TestARunEndsAsItWouldOnACluster(t *testing.T) {
	const (
		mark   = "\n- {name: Mark, label: {resource: nodes, name: worker-1, set: {mark: 'yes'}}}"
		last   = "\n- {name: Last, label: {resource: nodes, name: worker-2, set: {last: 'yes'}}}"
		ask    = "\n- {name: Ask, id: ask, readOnly: true, exec: {resource: deployments, name: web, command: [version]}}"
		act    = "\n- {name: Act, undo: [], job: {image: tool}}"
		metric = "metric: {url: 'http://prometheus.invalid', query: errors, that: value < 0.1"
		undone = `
- name: Migrate
  id: migrate
  job: {image: migrate}
  undo: [{name: Down, job: {image: migrate, command: [down, "${{ steps.migrate.stdout }}"]}}]`
	)
	for name, c := range map[string]struct{ runbook, given, outcome, that string }{
		"a checkpoint holds the rollback": {
			"steps:" + strings.Replace(mark, "Mark,", "Mark, checkpoint: true,", 1) + last,
			"Last: {fail: true}", "needs-attention", `result.stoppedAt.kind == "checkpoint" && map(result.reverted, .object.name) == ["worker-2"]`},
		"so does a point of no return that fails": {
			"steps:" + mark + "\n- {name: Drop, irreversible: true, job: {image: drop}}",
			"Drop: {fail: true}", "needs-attention", `result.stoppedAt.step == "2" && result.actions[0].state == "failed" && len(result.reverted) == 0`},
		"an approval counts as given": {
			"steps:" + mark + "\n- {name: Go ahead, approval: {message: 'May it?'}}" + last,
			"", "succeeded", `map(result.steps, .status) == ["changed", "unverified", "changed"]`},
		"unless it fails": {
			"steps:" + mark + "\n- {name: Go ahead, approval: {message: 'May it?'}}" + last,
			"Go ahead: {fail: true}", "rolled-back", `map(result.reverted, .object.name) == ["worker-1"]`},
		"a warning does not stop the run": {
			"steps:" + strings.Replace(mark, "Mark,", "Mark, onFailure: warn,", 1) + last,
			"Mark: {fail: true}", "succeeded", `map(result.steps, .status) == ["warned", "changed"]`},
		"an undo sees what its failed step gave": {
			"steps:" + undone, "migrate: {exitCode: 3, stdout: v7}", "rolled-back", `result.actions[1].spec.command == ["down", "v7"] && result.reason contains "code 3"`},
		"an undo that fails leaves the steps before it": {
			"steps:" + mark + undone + last,
			"migrate: {stdout: v7}, Last: {fail: true}, Down: {fail: true}", "needs-attention", `any(result.remaining, .object.name == "worker-1")`},
		"outputs decide later steps": {
			"steps:" + ask + strings.Replace(last, "Last,", `Last, when: steps.ask.stdout == "1.10",`, 1),
			"ask: {stdout: 1.10}", "succeeded", `map(result.steps, .status) == ["passed", "changed"]`},
		"an earlier action does not excuse a check of outputs": {
			"steps:" + act + ask + "\n- {name: Check, assert: {that: steps.ask.stdout == 'new'}}",
			"ask: {stdout: old}", "rolled-back", `result.reason startsWith "step 3"`},
		"it does excuse a check of what the cluster held afterwards": {
			"steps:" + act + "\n- {name: Look, id: look, confirm: {resource: nodes, name: worker-1}}\n- {name: Check, assert: {that: 'hasLabel(steps.look.objects[0], \"done\")'}}",
			"Act: {exitCode: 0}", "succeeded", `map(result.steps, .status) == ["changed", "passed", "unverified"]`},
		"an until that never holds fails": {
			"steps:" + strings.Replace(ask, "[version]", "[version], until: stdout == 'new'", 1),
			"ask: {stdout: old}", "rolled-back", `result.reason contains "is false"`},
		"a failure wins over an expect that takes it": {
			"steps: [{name: Ask, readOnly: true, http: {url: 'http://shop.invalid', expect: 500}}]",
			"Ask: {fail: true}", "rolled-back", `result.reason contains "the case has it fail"`},
		"a metric that must last takes no time": {
			"steps: [{name: Soak, " + metric + ", for: 10h}}]", "Soak: {value: 0.05}", "succeeded", `result.steps[0].status == "passed"`},
		"no data is no pass": {
			"steps: [{name: Soak, " + metric + "}}]", "Soak: {series: []}", "rolled-back", `result.reason contains "no data"`},
		"nor is NaN": {
			"steps: [{name: Soak, " + metric + "}}]", "Soak: {value: NaN}", "rolled-back", `result.reason contains "never a pass"`},
		"a guard that is false at first refuses": {
			nested, "Errors are low: {value: 0.5}", "refused", `len(result.changes) == 0`},
		"a guard that breaks stops the step": {
			nested, `Errors are low: {value: 0.5, during: "Each[2]"}`, "rolled-back", `result.reason startsWith "step 3.2.1" && result.reason contains "Errors are low"`},
		"it does so whatever it tolerates": {
			"guards: [{name: Low, tolerate: 10h, " + metric + "}}]\nsteps:" + mark + last,
			"Low: {fail: true, during: Mark}", "rolled-back", `map(result.reverted, .object.name) == ["worker-1"]`},
		"a guard that still holds stops nothing": {
			nested, `Errors are low: {value: 0, during: mark}`, "succeeded", `len(result.changes) == 5`},
		"the guard of a used runbook rolls a begun run back": {
			nested, "Inner guard: {fail: true}", "rolled-back", `len(result.reverted) == 1`},
		"an eviction that only the outputs lead to is rehearsed first": {
			"steps:" + ask + "\n- {name: Cordon, when: steps.ask.stdout == 'go', cordon: {all: true}}\n- {name: Drain, when: steps.ask.stdout == 'go', drain: {name: worker-1}}",
			"ask: {stdout: go}", "rolled-back", `len(result.evictions) == 0 && any(result.findings, .kind == "pending")`},
	} {
		t.Run(name, func(t *testing.T) {
			report := try(t, c.runbook, suiteOf(fmt.Sprintf("given: {%s}\nexpect: {outcome: %s, that: %q}", c.given, c.outcome, c.that)))
			if !report.Passed {
				t.Error(shown(t, report))
			}
		})
	}
}

func TestACaseThatFailsSaysWhy(t *testing.T) {
	const refusing = "steps: [{name: Check, assert: {that: 'false'}}]"
	for name, c := range map[string]struct{ runbook, testCase, want string }{
		"another outcome":       {nested, "expect: {outcome: refused}", `:8\s+expected: the outcome refused\s+happened: the outcome succeeded`},
		"no expectation":        {refusing, "", `expected: the outcome succeeded\s+happened: the outcome refused\s+Reason: step 1`},
		"an idle claim":         {refusing, "expect: {that: len(result.remaining) == 0}", `it was refused, .* add outcome: refused`},
		"a false claim":         {nested, "expect:\n  that:\n  - 'true'\n  - result.runId == 'x'", `:11\s+expected: result.runId == 'x'\s+happened: it is false\s+result.runId = "test"`},
		"a claim of no truth":   {nested, "expect: {that: result.params.n}", `not true or false`},
		"a skipped step":        {nested, "given: {Never: {fail: true}}", `step 5 was skipped`},
		"a round too many":      {nested, "given: {'Each[4]': {fail: true}}", `never came to step 3\.4`},
		"a step after the end":  {nested, "given: {mark: {fail: true}, Ask: {status: 200}}\nexpect: {outcome: rolled-back}", `never came to step 6`},
		"a step of a refusal":   {refusing, "given: {Check: {fail: true}}\nexpect: {outcome: refused}", `the rehearsal refused the run`},
		"a during that is not":  {nested, "given: {Errors are low: {fail: true, during: Never}}", `never carried out step 5`},
		"an entry that is idle": {nested, "given: {Each > Twin: {fail: true}, 'Each[1] > Twin': {fail: true}}\nexpect: {outcome: rolled-back}", `met a more precise entry`},
		"an absent target": {
			"steps: [{name: Ask, readOnly: true, exec: {resource: deployments, name: gone, optional: true, command: [ls]}}]",
			"given: {Ask: {stdout: x}}", `step 1 had nothing to run`},
	} {
		t.Run(name, func(t *testing.T) {
			report := try(t, c.runbook, suiteOf(c.testCase))
			if text := shown(t, report); report.Passed || report.Files[0].Errors != nil || !regexp.MustCompile(c.want).MatchString(text) {
				t.Errorf("want a failure with %s, got:\n%s", c.want, text)
			}
		})
	}
}

func TestAFaultInTheFileHasItsLine(t *testing.T) {
	plain := suiteOf("")
	for suite, want := range map[string]string{
		suiteOf("given: {marc: {fail: true}}"):                     `:8:11: no step has .*"marc"; did you mean`,
		suiteOf("given: {Twin: {fail: true}}"):                     `:8:11: "Twin" stands for the steps 3\.\*\.2 \(Twin\), 4 \(Twin\)`,
		suiteOf("given: {'Ask[2]': {fail: true}}"):                 `:8:11: the step "Ask" has no forEach`,
		suiteOf("given: {Twin > Each: {fail: true}}"):              `:8:11: .*not inside each other`,
		suiteOf("given: {'': {fail: true}}"):                       `:8:11: no step has`,
		suiteOf("given: {mark: {fail: true}, 1: {fail: true}}"):    `:8:31: "mark" names the same step`,
		suiteOf("given: {mark: }"):                                 `:8:11: the step is given nothing`,
		suiteOf("given: {mark: fail}"):                             `:8:17: what a step is given must be`,
		suiteOf("given: {mark: {stdout: x}}"):                      `:8:18: .*only fail: true`,
		suiteOf("given: {Ask: {stdout: x}}"):                       `:8:17: step 6 \(Ask\) has no stdout; use one of status`,
		suiteOf("given: {Ask: {status: 20}}"):                      `:8:17: 20 is not the status`,
		suiteOf("given: {Ask: {during: mark}}"):                    `:8:17: during is for a guard`,
		suiteOf("given: {Errors are low: {value: high}}"):          `:8:35: "high" is no value`,
		suiteOf("given: {Errors are low: {}}"):                     `:8:27: a metric needs value`,
		suiteOf("given: [mark]"):                                   `:8:10: given must be a map`,
		suiteOf("expect: {outcome: rolledback}"):                   `:8:21: .*did you mean "rolled-back"`,
		suiteOf("expect: {that: len(result.remaning) == 0}"):       `:8:\d+: result has no "remaning"`,
		suiteOf("expect: {that: 'none(result.steps, .fail)'}"):     `:8:\d+: .* has no "fail"`,
		suiteOf("expect: {that: len(result.outputs.gone) == 0}"):   `:8:\d+: result.outputs has no "gone"`,
		suiteOf("expects: {outcome: refused}"):                     `:8:3: unknown field "expects"`,
		suiteOf("allow: [pendng]"):                                 `:8:3: .*did you mean "pending"`,
		suiteOf("params: {n: many}"):                               `:8:15: `,
		suiteOf("params: {nn: 2}"):                                 `:8:12: .*"nn"`,
		suiteOf("snapshot: gone.yaml"):                             `:8:13: snapshot .*gone.yaml`,
		plain + "- name: The case\n":                               `:9:3: an earlier case is called`,
		plain + "-\n":                                              `:9:\d+: a case is empty`,
		plain + "- [":                                              `:9:`,
		strings.Replace(plain, "sample.yaml", "gone.yaml", 1):      `:3:10: .*gone.yaml: the file cannot be read`,
		strings.Replace(plain, "sample.yaml", "dedicate-nods", 1):  `:3:10: .*did you mean "dedicate-nodes"`,
		strings.Replace(plain, "sample.yaml", "lumi-placement", 1): `:7:3: .*nodeTypes .* is required; give it under params`,
		strings.Replace(plain, "snapshot: shop.yaml", "", 1):       `:7:3: the case has no snapshot`,
		strings.Replace(plain, "- name: The case", "  []", 1):      `:7:3: cases must be a list of at least one`,
		header: `:2:7: this file holds a Runbook`,
		"":     `: the file is empty`,
		"- a":  `:1:1: a test must be`,
	} {
		report := try(t, nested, suite)
		faults := report.Files[0].Errors
		if report.Passed || len(faults) != 1 || !regexp.MustCompile(`sample\.test\.yaml`+want).MatchString(faults[0].Brief()) {
			t.Errorf("want %s, got %v, of:\n%s", want, faults, suite)
		}
	}
}

func TestACaseCanAllowAFinding(t *testing.T) {
	const runbook = "steps: [{name: Strand, deny: [stranded], taint: {all: true, add: ['busy:NoSchedule']}}]"
	if report := try(t, runbook, suiteOf("allow: [stranded]")+"- {name: Without, expect: {outcome: refused}}"); !report.Passed {
		t.Error(shown(t, report))
	}
}

func TestAClaimAboutTheRefusalNeedsNoOutcome(t *testing.T) {
	report := try(t, "steps: [{name: Check, assert: {that: 'false'}}]", suiteOf(`expect: {that: result.reason contains "Check"}`))
	if !report.Passed {
		t.Error(shown(t, report))
	}
}

func TestAFileAsPeopleSaveItPassesToo(t *testing.T) {
	suite := "\ufeff" + strings.ReplaceAll(suiteOf("given:\n  mark: {fail: true}\nexpect: {outcome: rolled-back}"), "\n", "\r\n")
	if report := try(t, nested, suite); !report.Passed {
		t.Error(shown(t, report))
	}
}

func TestEveryFormatIsInertAndHoldsNoSecret(t *testing.T) {
	report := try(t, nested, suiteOf(`params: {token: hunter2-hunter2}
given: {Ask: {status: 403, body: "hunter2-hunter2 is wrong"}}
expect: {that: result.reason == ""}`)+`- name: "<&> \e[2J"`)
	var junit bytes.Buffer
	document, err := json.Marshal(report)
	if err = errors.Join(err, report.WriteJUnit(&junit)); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{shown(t, report), junit.String(), string(document)} {
		if strings.Contains(text, "hunter2") || strings.Contains(text, "\x1b") || !strings.Contains(text, "is wrong") {
			t.Errorf("got:\n%s", text)
		}
	}
	var read struct {
		Tests    int      `xml:"tests,attr"`
		Failures []string `xml:"testsuite>testcase>failure"`
	}
	if err := xml.Unmarshal(junit.Bytes(), &read); err != nil || read.Tests != 2 || len(read.Failures) != 1 {
		t.Errorf("%v, in:\n%s", err, &junit)
	}
}

func TestNothingPassesByBeingLeftOut(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, interrupted := Run(ended, folder(t, map[string]string{"sample.yaml": header + nested, "part.yaml": part, "sample.test.yaml": suiteOf("expect: {outcome: refused}")}))
	_, noFile := Run(t.Context(), folder(t, map[string]string{}))
	_, noPath := Run(t.Context())
	if interrupted == nil || noFile == nil || noPath == nil {
		t.Errorf("want three errors, got %v, %v and %v", interrupted, noFile, noPath)
	}
}
