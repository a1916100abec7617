package cloudinit

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/yamltext"
)

var (
	errorLine     = regexp.MustCompile(`^yaml: line (\d+):`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
)

// parseYAML returns the documents that are not empty. Line numbers in errors count the skipped
// lines that stood before text.
func parseYAML(text string, skipped int) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			// The parser's own message may quote the text, so only its position is kept.
			return nil, problem.New("The YAML is not valid",
				"Look at line %d and the lines just after it: check the indentation (spaces, never tabs), and quote values that hold `: ` or start with punctuation.%s",
				lineOf(err, text)+skipped, yamltext.PasteHint(strings.Repeat("\n", skipped)+text))
		}
		if len(document.Content) == 1 && document.Content[0].Tag != "!!null" {
			documents = append(documents, document.Content[0])
		}
	}
}

func lineOf(err error, text string) int {
	if match := errorLine.FindStringSubmatch(err.Error()); match != nil {
		line, _ := strconv.Atoi(match[1])
		return line
	}
	offset := strings.IndexFunc(text, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
	if match := unknownAnchor.FindStringSubmatch(err.Error()); match != nil {
		offset = strings.Index(text, "*"+match[1])
	}
	return strings.Count(text[:max(offset, 0)], "\n") + 1
}

// field returns a mapping's value for key, or nil. Of duplicates the last wins, as in cloud-init.
func field(mapping *yaml.Node, key string) *yaml.Node {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	for i := len(mapping.Content) - 2; i >= 0; i -= 2 {
		if mapping.Content[i].Value == key {
			return followAlias(mapping.Content[i+1])
		}
	}
	return nil
}

func followAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func scalar(node *yaml.Node) string {
	if node == nil || node.Kind != yaml.ScalarNode || node.Tag == "!!null" {
		return ""
	}
	return node.Value
}

// quoted is text that is always written in quotes. cloud-init reads YAML 1.1, in which a bare MAC
// address can be a number and a bare host name a date or a boolean.
type quoted string

func (q quoted) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(q)}, nil
}

func quoteAll(texts []string) []quoted {
	var list []quoted
	for _, text := range texts {
		list = append(list, quoted(text))
	}
	return list
}

func marshalYAML(value any) ([]byte, error) {
	text, err := yamltext.Encode(value)
	if err != nil {
		return nil, problem.At("cloud_init", "The cloud-init files cannot be written", "%w. Use only valid UTF-8 text.", err)
	}
	return []byte(text), nil
}

func marshalCloudConfig(value any) ([]byte, error) {
	text, err := marshalYAML(value)
	return append([]byte("#cloud-config\n"), text...), err
}
