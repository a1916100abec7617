// Package yamltext writes YAML as people do, indented by two spaces, and explains their slips in it.
package yamltext

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Encode writes each value as a document.
func Encode[T any](documents ...T) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	for _, document := range documents {
		if err := encoder.Encode(document); err != nil {
			return "", err
		}
	}
	err := encoder.Close()
	return text.String(), err
}

// PasteHint is a sentence, with a space before it, on what a copy from a web page has left in text
// that does not parse. It is empty if there is nothing.
func PasteHint(text string) string {
	for i, line := range strings.Split(text, "\n") {
		switch {
		case strings.HasPrefix(line, "```"):
			return fmt.Sprintf(" Line %d is a Markdown fence: remove it.", i+1)
		case strings.ContainsRune(line, '\u00a0'):
			return fmt.Sprintf(" Line %d has a no-break space: type a plain one in its place.", i+1)
		}
	}
	return ""
}
