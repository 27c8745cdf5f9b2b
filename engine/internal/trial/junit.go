package trial

import (
	"encoding/xml"
	"fmt"
	"io"
	"strconv"

	"github.com/runbook/runbook/engine/internal/report"
)

type junitCounts struct {
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Time     seconds `xml:"time,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string      `xml:"name,attr"`
	Class   string      `xml:"classname,attr"`
	File    string      `xml:"file,attr"`
	Line    int         `xml:"line,attr,omitempty"`
	Time    seconds     `xml:"time,attr"`
	Failure *junitFault `xml:"failure"`
	Error   *junitFault `xml:"error"`
}

type junitFault struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// seconds are written without an exponent, which some readers of JUnit do not take.
type seconds float64

func (s seconds) MarshalText() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(s), 'f', 3, 64), nil
}

// WriteJUnit writes the report as JUnit XML. A file that could not be run is one case with an error.
func (r *Report) WriteJUnit(w io.Writer) error {
	var all junitSuites
	for _, f := range r.Files {
		suite := junitSuite{Name: f.File, Cases: f.junitCases()}
		for _, c := range suite.Cases {
			suite.add(c)
			all.add(c)
		}
		all.Suites = append(all.Suites, suite)
	}
	document, err := xml.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, document)
	return err
}

func (n *junitCounts) add(c junitCase) {
	n.Tests++
	n.Time += c.Time
	if c.Failure != nil {
		n.Failures++
	}
	if c.Error != nil {
		n.Errors++
	}
}

func (f File) junitCases() (cases []junitCase) {
	if f.Errors != nil {
		fault := &junitFault{Message: report.Clean(f.Errors[0].Brief()), Text: report.Clean(f.Errors.Error())}
		return []junitCase{{Name: "The file can be run", Class: f.File, File: f.File, Error: fault}}
	}
	for _, c := range f.Cases {
		entry := junitCase{Name: c.Name, Class: f.File, File: f.File, Line: c.Line, Time: seconds(c.Seconds)}
		if !c.Passed {
			message := fmt.Sprintf("expected: %s; happened: %s", c.Failures[0].Expected, c.Failures[0].Happened)
			entry.Failure = &junitFault{Message: report.Clean(oneLine(message)), Text: report.Clean(c.account(f.File))}
		}
		cases = append(cases, entry)
	}
	return cases
}
