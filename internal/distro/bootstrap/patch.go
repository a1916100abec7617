package bootstrap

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

// document is YAML whose schema belongs to kubeadm or k3s, and changes with their version.
type document = map[string]any

var yamlLine = regexp.MustCompile(`line \d+`)

func parseDocuments(attribute, text string) ([]document, error) {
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
	var documents []document
	for number := 1; ; number++ {
		raw, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		var d document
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

// merge is a JSON merge patch, except that lists are added to, so that one more kubelet argument
// does not cost the node its provider id. An item replaces earlier ones of the same name.
func merge(base, patch any) any {
	switch patch := patch.(type) {
	case document:
		merged := document{}
		if base, ok := base.(document); ok {
			maps.Copy(merged, base)
		}
		for key, value := range patch {
			if value == nil {
				delete(merged, key)
			} else {
				merged[key] = merge(merged[key], value)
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
	if d, ok := item.(document); ok {
		item = d["name"]
	}
	name, _ := item.(string)
	return name
}

// sets reports whether a patch sets or removes what lies at a dotted path.
func sets(patch document, path string) bool {
	key, rest, nested := strings.Cut(path, ".")
	value, found := patch[key]
	if inner, ok := value.(document); ok && nested {
		return sets(inner, rest)
	}
	return found
}

// toYAML writes ours with the patches applied. Both hold only what JSON can, so nothing can fail.
func toYAML(ours any, patches ...document) string {
	var merged any
	_ = json.Unmarshal([]byte(toJSON(ours)), &merged)
	for _, patch := range patches {
		merged = merge(merged, patch)
	}
	text, _ := yaml.JSONToYAML([]byte(toJSON(merged)))
	return string(text)
}

func toJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
