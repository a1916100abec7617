package talos

import (
	"errors"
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

// set adds a value to the patch.
func set[T any](p *patch, at location, value T) {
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
