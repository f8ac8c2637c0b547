// Package printable keeps users' text from acting on a terminal or a page.
package printable

import (
	"strconv"
	"strings"
	"unicode"
)

// Text spells out the characters that could steer a terminal, or hide or reorder the text around them.
func Text(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
