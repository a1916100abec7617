package talos

import (
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// patch collects one node's settings, in the form that its base configuration calls for.
type patch struct {
	base, documents documents
	err             error
}

// location is where a setting lives.
type location struct {
	document documentID
	path     string
}

// locate returns the place of a setting that Talos 1.14 takes out of the main document. Talos
// refuses it in both, so the base decides.
func (p *patch) locate(legacyPath, kind, path string) location {
	if p.baseHasKind(kind) {
		return location{documentID{kind: kind}, path}
	}
	return location{mainDocument, legacyPath}
}

func (p *patch) baseHasKind(kind string) bool { return p.base.find(documentID{kind: kind}) != nil }

// inBase reports whether the base has a value there.
func (p *patch) inBase(at location) bool {
	found := field(p.base.find(at.document), at.path)
	return found != nil && found.Tag != "!!null" && (found.Value != "" || len(found.Content) > 0)
}

func (p *patch) document(wanted documentID) *yaml.Node {
	if document := p.documents.find(wanted); document != nil {
		return document
	}
	document := mapping()
	if wanted.kind != "" {
		document.Content = append(document.Content, scalar("apiVersion"), scalar("v1alpha1"), scalar("kind"), scalar(wanted.kind))
	}
	if wanted.name != "" {
		document.Content = append(document.Content, scalar("name"), scalar(wanted.name))
	}
	p.documents = append(p.documents, document)
	return document
}

// set adds a value to the patch. An empty one leaves the base as it is.
func set[T any](p *patch, at location, value T) {
	if v := reflect.ValueOf(value); v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0 {
		return
	}
	node := &yaml.Node{}
	p.err = errors.Join(p.err, node.Encode(value))
	for _, key := range slices.Backward(strings.Split(at.path, ".")) {
		node = mapping(scalar(key), node)
	}
	merge(p.document(at.document), node)
}

func mapping(pairs ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: pairs}
}

func scalar(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}

// documents is a machine configuration, or a patch to one. Each is a YAML mapping.
type documents []*yaml.Node

// documentID is what Talos matches the documents of a patch by.
type documentID struct{ kind, name string }

// mainDocument is the one document without a kind, which holds `machine` and `cluster`.
var mainDocument = documentID{}

func idOf(document *yaml.Node) documentID {
	return documentID{textAt(document, "kind"), textAt(document, "name")}
}

func parse(config string) (documents, error) {
	var all documents
	decoder := yaml.NewDecoder(strings.NewReader(config))
	for {
		var root yaml.Node
		switch err := decoder.Decode(&root); {
		case errors.Is(err, io.EOF):
			return all, nil
		case err != nil:
			return nil, err
		case root.Content[0].Kind == yaml.MappingNode:
			all = append(all, root.Content[0])
		case root.Content[0].Tag != "!!null":
			return nil, errors.New("a document is not a mapping")
		}
	}
}

func (d documents) find(wanted documentID) *yaml.Node {
	if i := slices.IndexFunc(d, func(document *yaml.Node) bool { return idOf(document) == wanted }); i >= 0 {
		return d[i]
	}
	return nil
}

// field follows a path of keys with dots between them. It is nil where the path ends early.
func field(node *yaml.Node, path string) *yaml.Node {
	for key := range strings.SplitSeq(path, ".") {
		i := indexOf(node, key)
		if i < 0 {
			return nil
		}
		node = node.Content[i+1]
	}
	return node
}

func textAt(node *yaml.Node, path string) string {
	if found := field(node, path); found != nil {
		return found.Value
	}
	return ""
}

// indexOf returns where a mapping holds key, or -1. The value follows it.
func indexOf(mapping *yaml.Node, key string) int {
	for i := 0; mapping != nil && mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// apply merges a patch by Talos's rules, as far as our own patches need them.
func (d documents) apply(patch documents) documents {
	for _, document := range patch {
		if into := d.find(idOf(document)); into != nil {
			merge(into, document)
		} else {
			d = append(d, document)
		}
	}
	return d
}

// replacedLists are tagged merge:"replace" in Talos. It appends to all others.
var replacedLists = []string{"podSubnets", "serviceSubnets"}

func merge(into, from *yaml.Node) {
	into.Style = 0 // An empty mapping was read as {}.
	for pair := range slices.Chunk(from.Content, 2) {
		key, value := pair[0].Value, pair[1]
		i := indexOf(into, key)
		switch {
		case i < 0:
			into.Content = append(into.Content, pair...)
		case textAt(value, "$patch") == "delete":
			into.Content = slices.Delete(into.Content, i, i+2)
		case value.Kind == yaml.MappingNode && into.Content[i+1].Kind == value.Kind:
			merge(into.Content[i+1], value)
		case value.Kind == yaml.SequenceNode && into.Content[i+1].Kind == value.Kind && !slices.Contains(replacedLists, key):
			into.Content[i+1].Content = append(into.Content[i+1].Content, value.Content...)
		default:
			into.Content[i+1] = value
		}
	}
}
