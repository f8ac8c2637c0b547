package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/ofispec/ofispec/internal/printable"
)

var bareWord = regexp.MustCompile(`^[\w./:,+@%-][\w./:,+@%=-]*$`)

// shellLine returns a command as one line that is safe both to print and to paste.
// shellquote's is neither: it keeps control characters, and lets # start a comment.
func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		switch {
		case bareWord.MatchString(word):
			quoted[i] = word
		case printable.Text(word) == word && !strings.ContainsAny(word, "\n\t"):
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		default:
			quoted[i] = "$'" + escaped(word) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

func escaped(word string) string {
	var b strings.Builder
	for _, c := range []byte(word) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}
