// Package yamldoc reads and merges YAML documents whose schema belongs to a distribution.
package yamldoc

import (
	"strings"

	"sigs.k8s.io/yaml"
)

// DecodeLeniently decodes each document of a text as far as it fits T, and reports no error.
func DecodeLeniently[T any](text string) (documents []T) {
	for part := range strings.SplitSeq("\n"+text, "\n---") {
		var document T
		_ = yaml.Unmarshal([]byte(part), &document)
		documents = append(documents, document)
	}
	return documents
}
