package conform

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ofispec/ofispec/internal/printable"
)

type junitSuite struct {
	XMLName   xml.Name    `xml:"testsuite"`
	Name      string      `xml:"name,attr"`
	Tests     int         `xml:"tests,attr"`
	Failures  int         `xml:"failures,attr"`
	Errors    int         `xml:"errors,attr"`
	Skipped   int         `xml:"skipped,attr"`
	Time      string      `xml:"time,attr"`
	Timestamp string      `xml:"timestamp,attr"`
	Cases     []junitCase `xml:"testcase"`
	Output    string      `xml:"system-out,omitempty"`
}

type junitCase struct {
	Class   string       `xml:"classname,attr"`
	Name    string       `xml:"name,attr"`
	Time    string       `xml:"time,attr"`
	Failure *junitDetail `xml:"failure"`
	Error   *junitDetail `xml:"error"`
	Skipped *junitDetail `xml:"skipped"`
}

type junitDetail struct {
	Message string   `xml:"message,attr"`
	Type    Standing `xml:"type,attr,omitempty"`
	Text    string   `xml:",chardata"`
}

// WriteJUnit writes one test case for each rule. Only one that held passes:
// those waived or not tested are skipped. Hazards are the suite's output.
func (r *Report) WriteJUnit(w io.Writer) error {
	suite := junitSuite{
		Name: printable.Text(r.Provider), Output: describe(r.Hazards),
		Time: seconds(r.took), Timestamp: r.began.UTC().Format("2006-01-02T15:04:05"),
	}
	for _, row := range r.Rules {
		findings := slices.DeleteFunc(slices.Clone(r.Findings), func(f *Finding) bool { return f.Rule != row.Rule })
		test := junitCase{Class: suite.Name, Name: row.Rule, Time: seconds(r.spent[row.Rule])}
		detail := &junitDetail{Message: string(row.Status), Text: describe(findings)}
		switch row.Status {
		case Held:
		case Broken:
			test.Failure, detail.Type = detail, row.Standing
			suite.Failures++
		case Waived, NotTested:
			test.Skipped = detail
			suite.Skipped++
		}
		suite.Cases = append(suite.Cases, test)
	}
	if r.Reason != "" {
		detail := &junitDetail{Message: printable.Text(r.Reason)}
		suite.Cases = append(suite.Cases, junitCase{Class: suite.Name, Name: "run", Time: seconds(0), Error: detail})
		suite.Errors++
	}
	suite.Tests = len(suite.Cases)
	document, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Time    string   `xml:"time,attr"`
		Suite   junitSuite
	}{Time: suite.Time, Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, document)
	return err
}

func seconds(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', 3, 64) }

func describe(findings []*Finding) string {
	var lines []string
	for _, finding := range findings {
		lines = append(append(lines, finding.title()), finding.details()...)
	}
	return strings.Join(lines, "\n")
}
