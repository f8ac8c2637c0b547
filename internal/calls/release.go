package calls

import (
	"regexp"
	"strings"
)

var releaseNumber = regexp.MustCompile(`\d+\.\d*`)

// OlderPages reports whether a header's version names a libfabric before 2.1, which rewrote the section
// on resource management. The release is the first number with a dot in it, or else one that ends the text.
func OlderPages(version string) bool {
	release := releaseNumber.FindString(version + ".")
	return strings.HasPrefix(release, "1.") || release == "2.0"
}
