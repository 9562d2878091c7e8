package render

import (
	"encoding/xml"
	"fmt"
	"math"
	"strings"

	"github.com/conform/conform/internal/run/result"
)

const junitSteps = 100

type suites struct {
	XMLName  xml.Name `xml:"testsuites"`
	Name     string   `xml:"name,attr"`
	Tests    int      `xml:"tests,attr"`
	Failures int      `xml:"failures,attr"`
	Errors   int      `xml:"errors,attr"`
	Time     seconds  `xml:"time,attr"`
	Suites   []suite  `xml:"testsuite"`
}

type suite struct {
	Name       string     `xml:"name,attr"`
	Tests      int        `xml:"tests,attr"`
	Failures   int        `xml:"failures,attr"`
	Errors     int        `xml:"errors,attr"`
	Skipped    int        `xml:"skipped,attr"`
	Time       seconds    `xml:"time,attr"`
	Timestamp  string     `xml:"timestamp,attr,omitempty"`
	Properties []property `xml:"properties>property"`
	Cases      []testCase `xml:"testcase"`
	Output     string     `xml:"system-out,omitempty"`
}

type property struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type testCase struct {
	Name    string   `xml:"name,attr"`
	Class   string   `xml:"classname,attr"`
	Time    seconds  `xml:"time,attr"`
	Skipped *outcome `xml:"skipped"`
	Error   *outcome `xml:"error"`
	Failure *outcome `xml:"failure"`
	Output  string   `xml:"system-out,omitempty"`
}

type outcome struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// seconds is never written with an exponent, which the schemas forbid.
type seconds float64

func (s seconds) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%.3f", math.Max(float64(s), 0)), nil
}

// JUnit renders a run in the dialect of XML that Jenkins, GitLab and GitHub's reporters all read. An area is a test
// suite and an id is a test case. What is known, skipped or inconclusive counts as skipped.
func JUnit(run *result.Run) ([]byte, error) {
	all := suites{Name: strings.TrimSpace("conform " + run.Target.Name()), Time: seconds(run.WallSeconds)}
	// A cause is no test, and counting it as one would count its failures twice.
	open, causes := result.OpenCauses(run), map[string]string{}
	var list strings.Builder
	for i, c := range open {
		causes[c.ID] = fmt.Sprintf("%d (%s): %s", i+1, c.Severity, CauseSummary(c))
		fmt.Fprintf(&list, "%s; %s, such as %s\n", causes[c.ID], Count(len(c.Members), "failure"), c.Members[0].Name())
	}
	if len(open) > 0 {
		all.add(run, "causes", nil)
		all.Suites[0].Output = CausesTitle(open) + "\n" + list.String()
	}
	for _, area := range result.Areas(run.Results) {
		var cases []testCase
		for _, r := range area.Results {
			cases = append(cases, caseOf(r, causes))
		}
		all.add(run, area.Name, cases)
	}
	if cases := wholeRun(run); len(cases) > 0 {
		all.add(run, "run", cases)
	}
	content, err := xml.MarshalIndent(all, "", "  ")
	return []byte(xml.Header + string(content) + "\n"), err
}

func (all *suites) add(run *result.Run, name string, cases []testCase) {
	s := suite{Name: name, Tests: len(cases), Cases: cases, Properties: []property{
		{"target", run.Target.Name()}, {"profile", run.Target.Profile}, {"seed", fmt.Sprint(run.Seed)},
	}}
	if !run.Started.IsZero() {
		s.Timestamp = run.Started.Format("2006-01-02T15:04:05")
	}
	for i, c := range cases {
		cases[i].Class = "conform." + strings.ReplaceAll(name, "/", ".")
		s.Time += c.Time
		switch {
		case c.Failure != nil:
			s.Failures++
		case c.Error != nil:
			s.Errors++
		case c.Skipped != nil:
			s.Skipped++
		}
	}
	all.Tests, all.Failures, all.Errors = all.Tests+s.Tests, all.Failures+s.Failures, all.Errors+s.Errors
	all.Suites = append(all.Suites, s)
}

func caseOf(r result.Result, causes map[string]string) testCase {
	c := testCase{Name: r.ID, Time: seconds(r.WallSeconds)}
	// Many readers show only a test's first failure element, so one holds them all.
	var checks, headlines, texts, excused []string
	for _, f := range r.Failures {
		if f.Known {
			excused = append(excused, strings.TrimSuffix(f.Check+": "+f.Excuse, ": "))
			continue
		}
		checks, headlines = append(checks, f.Check), append(headlines, Headline(f))
		details := Details(r, f, junitSteps)
		if cause := causes[f.Cause]; cause != "" {
			details = append([]Detail{{"cause", cause}}, details...)
		}
		texts = append(texts, f.Check+"\n"+Block(details, "  "))
	}
	if r.Fixed() != nil && len(headlines) > 0 {
		headlines[0] = "fixed: " + headlines[0]
	}
	switch r.Status {
	case result.Failed:
		c.Failure = &outcome{Type: strings.Join(checks, ", "), Message: strings.Join(headlines, "; "), Text: strings.Join(texts, "\n")}
	case result.Known:
		c.Skipped = &outcome{Message: "known failure: " + strings.Join(excused, "; ")}
	case result.Inconclusive:
		c.Skipped = &outcome{Message: "inconclusive: " + r.Reason}
	case result.Skipped:
		c.Skipped = &outcome{Message: r.Reason}
	}
	for _, warning := range r.Warnings {
		switch {
		case warning.Check == result.ListedButPassed:
			c.Output += "fixed: " + Headline(warning) + "\n"
		case !warning.Known:
			c.Output += fmt.Sprintf("warning: %s: %s\n%s", warning.Check, Headline(warning), Block(Details(r, warning, junitSteps), "  "))
		}
	}
	return c
}

// wholeRun keeps the file from being green when the exit code is not.
func wholeRun(run *result.Run) []testCase {
	var cases []testCase
	if len(run.Problems) > 0 {
		cases = append(cases, testCase{Name: "problems", Failure: &outcome{Message: run.Problems[0], Text: strings.Join(run.Problems, "\n")}})
	}
	if _, why := result.Judge(run); why != "" {
		cases = append(cases, testCase{Name: "verdict", Error: &outcome{Message: why}})
	}
	return cases
}
