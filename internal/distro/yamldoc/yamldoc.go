// Package yamldoc reads and merges YAML documents whose schema belongs to a distribution.
package yamldoc

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
	"terraform-provider-pve/internal/base/yamltext"
)

const maxConfigSize = 128 << 10

// Document has no fixed fields, since its schema changes with the distribution's version.
type Document = map[string]any

var yamlLine = regexp.MustCompile(`line \d+`)

// Parse reads the text of an attribute, and leaves out empty documents. No error quotes the text.
func Parse(attribute, text string) ([]Document, error) {
	if len(text) > maxConfigSize {
		return nil, problem.At(attribute, "The configuration is too large", "Keep it under 128 KiB.")
	}
	text, err := textfile.Decode(text)
	if err != nil {
		return nil, problem.At(attribute, "The configuration cannot be read", "It is not YAML: %w.", err)
	}
	if yamltext.ExpandedSize(text) > cloudinit.MaxFileSize {
		return nil, problem.At(attribute, "The configuration is too large", "With its YAML aliases written out, it passes the 1 MiB of a node's user data. Use fewer aliases.")
	}
	if !strings.Contains(text, "\n") { // The reader would miss a `---` between carriage returns, and the documents after it.
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	var documents []Document
	for number := 1; ; number++ {
		raw, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		var d Document
		if err == nil {
			err = yaml.UnmarshalStrict(raw, &d)
		}
		if err != nil {
			// The parser's message may quote a secret, so only its position is kept.
			return nil, problem.At(attribute, "The configuration is not valid YAML",
				"Look at %s. It must be a mapping, indented with spaces, with each key once. A value that starts with {{ needs quotes.%s",
				strings.TrimSpace(fmt.Sprintf("document %d %s", number, yamlLine.FindString(err.Error()))), yamltext.PasteHint(text))
		}
		if len(d) > 0 {
			documents = append(documents, d)
		}
	}
}

// Merge is a JSON merge patch, except that lists are added to, so that one more kubelet argument
// does not cost the node its provider id. An item replaces earlier ones of the same name.
func Merge(base, patch any) any {
	switch patch := patch.(type) {
	case Document:
		merged := Document{}
		if base, ok := base.(Document); ok {
			maps.Copy(merged, base)
		}
		for key, value := range patch {
			if value == nil {
				delete(merged, key)
			} else {
				merged[key] = Merge(merged[key], value)
			}
		}
		return merged
	case []any:
		kept, _ := base.([]any)
		kept = slices.DeleteFunc(append([]any{}, kept...), func(item any) bool {
			name := nameOf(item)
			return name != "" && slices.ContainsFunc(patch, func(other any) bool { return nameOf(other) == name })
		})
		return append(kept, patch...)
	}
	return patch
}

func nameOf(item any) string {
	if d, ok := item.(Document); ok {
		item = d["name"]
	}
	name, _ := item.(string)
	return name
}

// Sets reports whether a patch sets or removes what lies at a dotted path.
func Sets(patch Document, path string) bool {
	key, rest, nested := strings.Cut(path, ".")
	value, found := patch[key]
	if inner, ok := value.(Document); ok && nested {
		return Sets(inner, rest)
	}
	return found
}

// Encode writes a value as YAML with the patches applied. Both hold only what JSON can, so nothing can fail.
func Encode(value any, patches ...Document) string {
	var merged any
	_ = json.Unmarshal([]byte(JSON(value)), &merged)
	for _, patch := range patches {
		merged = Merge(merged, patch)
	}
	text, _ := yaml.JSONToYAML([]byte(JSON(merged)))
	return string(text)
}

// JSON gives a document its one spelling.
func JSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// DecodeLeniently decodes each document of a text as far as it fits T, and reports no error.
func DecodeLeniently[T any](text string) (documents []T) {
	for part := range strings.SplitSeq("\n"+text, "\n---") {
		var document T
		_ = yaml.Unmarshal([]byte(part), &document)
		documents = append(documents, document)
	}
	return documents
}
