package addons

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// Entry is one item of `clusters` in a config.yaml that may hold much else.
type Entry struct {
	Cluster
	file, item *yaml.Node
}

// FindEntry returns the first entry that matches, or nil. A file that cannot be read has none.
func FindEntry(text string, match func(Cluster) bool) *Entry {
	var file yaml.Node
	if yaml.Unmarshal([]byte(text), &file) != nil || len(file.Content) == 0 {
		return nil
	}
	for _, item := range member(file.Content[0], "clusters").Content {
		if e := (&Entry{file: &file, item: item}); item.Decode(&e.Cluster) == nil && match(e.Cluster) {
			return e
		}
	}
	return nil
}

// WithToken returns the whole file, with another token in this entry.
func (e *Entry) WithToken(id, secret string) string {
	for key, value := range map[string]string{"token_id": id, "token_secret": secret} {
		*member(e.item, key) = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	}
	return render(e.file)
}

func member(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if len(pair) == 2 && pair[0].Value == key {
			return pair[1]
		}
	}
	return &yaml.Node{}
}
