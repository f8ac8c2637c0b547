package repro

import (
	"fmt"
	"strings"
)

// escape writes each byte that is not plain ASCII, or is among the special ones, in octal.
func escape(text, special string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || strings.IndexByte(special, b) >= 0 {
			fmt.Fprintf(&out, `\%03o`, b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

// literal returns a C string. A question mark could begin a trigraph.
func literal(text string) string { return `"` + escape(text, `"\?`) + `"` }

// remark returns text that can neither end a comment nor begin one.
func remark(text string) string { return escape(text, `*\?`) }
