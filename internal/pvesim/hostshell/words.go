package hostshell

import (
	"errors"
	"fmt"
	"strings"
)

// splitWords removes quotes as a POSIX shell does. It refuses whatever a shell would expand or
// act on, so that text which a client forgot to quote cannot pass for a plain argument.
func splitWords(line string) ([]string, error) {
	var (
		words  []string
		word   strings.Builder
		inWord bool
		quote  byte
	)
	for i := 0; i < len(line); i++ {
		c := line[i]
		switch {
		case quote != 0 && c == quote:
			quote = 0
		case quote == '\'':
			word.WriteByte(c)
		case c == '\\' && i+1 < len(line) && (quote == 0 || strings.IndexByte("$`\"\\\n", line[i+1]) >= 0):
			if i++; line[i] != '\n' {
				word.WriteByte(line[i])
				inWord = true
			}
		case c == '$' || c == '`', quote == 0 && isShellSyntax(c, inWord):
			return nil, fmt.Errorf("%q needs a shell, and a simulated host has none", c)
		case quote == 0 && (c == '\'' || c == '"'):
			quote, inWord = c, true
		case quote == 0 && (c == ' ' || c == '\t'):
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
		default:
			word.WriteByte(c)
			inWord = true
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed")
	}
	if inWord {
		words = append(words, word.String())
	}
	return words, nil
}

func isShellSyntax(c byte, inWord bool) bool {
	return strings.IndexByte("|&;<>()*?[{\n", c) >= 0 || (!inWord && (c == '#' || c == '~'))
}
