package cloudinit

import (
	"bytes"
	"cmp"
	_ "embed"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

//go:embed guest/identity.sh
var identityProgram string

func (s Seed) identityScript() Script {
	escape := strings.NewReplacer("'", `'\''`).Replace
	text := strings.NewReplacer("{{uuid}}", escape(strings.ToLower(s.InstanceID)), "{{name}}", escape(s.Hostname)).Replace(identityProgram)
	return Script{Name: "pve-k8s-identity", Text: text, When: Boothook}
}

// perNode stands for what a Jinja expression gives, which is taken to differ from node to node.
const perNode = "per-node"

// contents is what a look at custom data can find without a guest.
type contents struct {
	configs settings
	scripts []string
	// foreign holds Talos and Ignition documents.
	foreign settings
}

var jinjaStatements = regexp.MustCompile(`(?s)\{%.*%\}`)

// read is lenient, unlike settingsIn: it goes on past what only the guest can tell.
func (c *contents) read(p part, depth int) {
	if p.isPlainScript() {
		c.scripts = append(c.scripts, p.text)
		return
	}
	text, err := p.content()
	if err != nil || text == "" || depth > maxMIMEDepth {
		return
	}
	clean, _ := cleanWhitespace(text)
	var inner []part
	switch p.format(clean) {
	case formatCloudConfig:
		documents, _ := parseYAML(clean, 0)
		c.configs = append(c.configs, documents...)
	case formatJinja: // Only what stands outside its statements is certain.
		body := jinjaStatements.ReplaceAllString(jinjaLine.ReplaceAllString(clean, ""), "")
		inner = []part{{text: jinjaExpression.ReplaceAllString(body, perNode)}}
	case formatMIME:
		inner, _ = mimeParts(clean)
	case formatArchive:
		inner = archiveParts(clean)
	case formatScript:
		c.scripts = append(c.scripts, clean)
	case formatOther:
		documents, _ := parseYAML(strings.ReplaceAll(clean, "\t", " "), 0) // JSON may be indented with tabs.
		c.foreign = append(c.foreign, documents...)
	case formatIndirect:
	}
	for _, p := range inner {
		c.read(p, depth+1)
	}
}

func (s Seed) contents() (c contents) {
	if len(s.VendorData) > 0 && !DisablesVendorData(s.UserData) {
		c.read(part{text: string(s.VendorData)}, 0)
	}
	c.read(part{text: string(s.UserData)}, 0)
	return c
}

// servesAPool tells that the data is from pve_k8s_bootstrap, which makes one text for many nodes.
func (s Seed) servesAPool() bool {
	ours := []byte(`filename="pve-k8s-`)
	return bytes.Contains(s.UserData, ours) || bytes.Contains(s.VendorData, ours)
}

// isOtherName tells that a host name is fixed, and is not this node's.
func (s Seed) isOtherName(name string) bool {
	isOwn := func(own string) bool { return strings.EqualFold(shortName(own), shortName(name)) }
	return name != "" && !strings.Contains(name, perNode) && !isOwn(s.Hostname) && !isOwn(s.NodeName)
}

func shortName(name string) string {
	short, _, _ := strings.Cut(name, ".")
	return short
}

type nameConfig struct {
	Hostname         quoted `yaml:"hostname"`
	FQDN             quoted `yaml:"fqdn"`
	PreserveHostname bool   `yaml:"preserve_hostname"`
}

// ownNameConfig overrides a name in a pool's data, and keeps its domain. It is nil if there is none.
func (s Seed) ownNameConfig() ([]byte, error) {
	if !s.servesAPool() {
		return nil, nil
	}
	configs := s.contents().configs
	hostname, fqdn, preserve := scalar(configs.last("hostname")), scalar(configs.last("fqdn")), configs.last("preserve_hostname")
	if !slices.ContainsFunc([]string{hostname, fqdn}, s.isOtherName) && (preserve == nil || isFalse(preserve)) {
		return nil, nil
	}
	own := nameConfig{Hostname: quoted(shortName(s.Hostname)), FQDN: quoted(s.Hostname)}
	if _, domain, _ := strings.Cut(cmp.Or(fqdn, hostname), "."); domain != "" && !strings.Contains(domain, perNode) {
		own.FQDN = own.Hostname + "." + quoted(domain)
	}
	return marshalCloudConfig(own)
}

// items returns a sequence's entries or a mapping's values.
func items(node *yaml.Node) (all []*yaml.Node) {
	if node == nil {
		return nil
	}
	for i, item := range node.Content {
		if node.Kind != yaml.MappingNode || i%2 == 1 {
			all = append(all, followAlias(item))
		}
	}
	return all
}

// at follows a path of keys.
func at(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		node = field(node, key)
	}
	return node
}
