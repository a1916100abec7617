// Package yamltext writes YAML as people do, indented by two spaces, and explains their slips in it.
package yamltext

import (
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
