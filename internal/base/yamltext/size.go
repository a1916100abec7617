package yamltext

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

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
