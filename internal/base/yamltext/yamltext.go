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

// ceiling is above every limit, and keeps sums from overflowing.
const ceiling = 1 << 29

// ExpandedSize returns about how many bytes text would take with its aliases written out. It counts
// as far as the text parses, and leaves errors to the caller's own parser. The YAML libraries count
// only nodes, so a long text under many aliases could fill all memory.
func ExpandedSize(text string) int {
	total := len(text)
	if !strings.Contains(text, "&") || !strings.Contains(text, "*") {
		return total
	}
	anchored := map[*yaml.Node]int{}
	var size func(*yaml.Node) int
	size = func(node *yaml.Node) int {
		if node.Kind == yaml.AliasNode {
			total = min(total+anchored[node.Alias], ceiling)
			return anchored[node.Alias]
		}
		sum := len(node.Value) + len(", ")
		for _, child := range node.Content {
			sum = min(sum+size(child), ceiling)
		}
		if node.Anchor != "" {
			anchored[node] = sum
		}
		return sum
	}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			return total
		}
		size(&document)
	}
}
