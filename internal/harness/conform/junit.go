package conform

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string       `xml:"classname,attr"`
	Name    string       `xml:"name,attr"`
	Failure *junitDetail `xml:"failure"`
	Error   *junitDetail `xml:"error"`
	Skipped *junitDetail `xml:"skipped"`
}

type junitDetail struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes one test case for each rule. Only one that held passes:
// those waived or not tested are skipped.
func (r *Report) WriteJUnit(w io.Writer) error {
	suite := junitSuite{Name: r.Provider}
	for _, row := range r.Rules {
		test := junitCase{Class: r.Provider, Name: row.Rule}
		detail := &junitDetail{Message: string(row.Status), Text: r.describe(row.Rule)}
		switch row.Status {
		case Held:
		case Broken:
			test.Failure = detail
			suite.Failures++
		case Waived, NotTested:
			test.Skipped = detail
			suite.Skipped++
		}
		suite.Cases = append(suite.Cases, test)
	}
	if r.Reason != "" {
		suite.Cases = append(suite.Cases, junitCase{Class: r.Provider, Name: "run", Error: &junitDetail{Message: r.Reason}})
		suite.Errors++
	}
	suite.Tests = len(suite.Cases)
	document, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, document)
	return err
}

func (r *Report) describe(rule string) string {
	var lines []string
	for _, finding := range r.Findings {
		if finding.Rule == rule {
			lines = append(append(lines, finding.title()), finding.details()...)
		}
	}
	return strings.Join(lines, "\n")
}
