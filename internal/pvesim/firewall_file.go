package pvesim

import (
	"crypto/sha1"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

// firewallFile is cluster.fw or a VMID's .fw, which exists apart from the VM.
type firewallFile struct {
	options config
	rules   []config
	groups  map[string]*firewallSection
	ipsets  map[string]*firewallSection
	aliases map[string]config // by name in lower case
}

// firewallSection is a security group with its rules, or an IP set with its addresses.
type firewallSection struct {
	comment string
	entries []config
}

// datacenterFirewall is the key of cluster.fw among the VMIDs. The hosts' files have the keys below it.
const datacenterFirewall = 0

func (s *Server) firewallOf(id int) *firewallFile {
	if s.firewalls[id] == nil {
		s.firewalls[id] = &firewallFile{
			options: config{}, groups: map[string]*firewallSection{}, ipsets: map[string]*firewallSection{}, aliases: map[string]config{},
		}
	}
	return s.firewalls[id]
}

// firewall is the file that the call's path names. Proxmox checks neither that the VM exists nor where it is.
func (c *call) firewall() *firewallFile {
	if c.has("node") && !c.has("vmid") {
		return c.firewallOf(-1 - slices.Index(c.hosts, c.host))
	}
	return c.firewallOf(c.vmid())
}

// cloneFirewall replaces whatever an earlier owner of the new id left.
func (s *Server) cloneFirewall(from, to int) {
	delete(s.firewalls, to)
	source, copied := s.firewallOf(from), s.firewallOf(to)
	copied.options, copied.rules = maps.Clone(source.options), cloneEntries(source.rules)
	for name, set := range source.ipsets {
		copied.ipsets[name] = &firewallSection{set.comment, cloneEntries(set.entries)}
	}
	for name, alias := range source.aliases {
		copied.aliases[name] = maps.Clone(alias)
	}
}

func cloneEntries(entries []config) []config {
	var copies []config
	for _, entry := range entries {
		copies = append(copies, maps.Clone(entry))
	}
	return copies
}

// firewallComment is what comes back of a comment that was written at the end of a line.
func firewallComment(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	if line = strings.TrimSpace(line); line == "0" {
		return ""
	}
	return line
}

// withoutBlanks drops the keys that the file would not hold.
func withoutBlanks(entry config) config {
	entry["comment"] = firewallComment(entry["comment"])
	maps.DeleteFunc(entry, func(_, value string) bool { return value == "" })
	return entry
}

// firewallDigest covers one list, not the file: a change of options leaves the rules' digest as it was.
func firewallDigest(entries ...config) string {
	var text []byte
	for _, entry := range entries {
		for _, key := range sortedKeys(entry) {
			text = fmt.Appendf(text, "%s:%s\n", key, entry[key])
		}
	}
	return fmt.Sprintf("%x", sha1.Sum(text))
}

var firewallNumbers = param.Set{"enable": param.Int, "ipversion": param.Int, "nomatch": param.Int}

// firewallList gives each entry the digest of them all.
func firewallList(entries []config) []object {
	list, sum := []object{}, firewallDigest(entries...)
	for _, entry := range entries {
		list = append(list, entry.addTo(object{"digest": sum}, firewallNumbers))
	}
	return list
}

// sectionKind tells security groups from IP sets, which are listed, made and renamed alike.
type sectionKind struct {
	key, noun string
	of        func(*firewallFile) map[string]*firewallSection
}

var (
	securityGroups = sectionKind{"group", "Security group", func(f *firewallFile) map[string]*firewallSection { return f.groups }}
	ipSets         = sectionKind{"name", "IPSet", func(f *firewallFile) map[string]*firewallSection { return f.ipsets }}
)

func (k sectionKind) index(c *call) []config {
	var entries []config
	sections := k.of(c.firewall())
	for _, name := range sortedKeys(sections) {
		entries = append(entries, withoutBlanks(config{k.key: name, "comment": sections[name].comment}))
	}
	return entries
}

func (k sectionKind) list(c *call) (any, error) { return firewallList(k.index(c)), nil }

func (k sectionKind) create(c *call) (any, error) {
	sections, name, old := k.of(c.firewall()), c.text(k.key), c.text("rename")
	section := &firewallSection{}
	if old != "" {
		if err := checkUnmodified(c.text("digest"), firewallDigest(k.index(c)...)); err != nil {
			return nil, err
		}
		if section = sections[old]; section == nil {
			return nil, badParam(k.key, "%s '%s' does not exist", k.noun, old)
		}
		if sections[name] != nil && name != old {
			return nil, badParam(k.key, "%s '%s' does already exist", k.noun, name)
		}
		delete(sections, old)
	} else if sections[name] != nil {
		return nil, badParam(k.key, "%s '%s' already exists", k.noun, name)
	}
	if c.has("comment") {
		section.comment = firewallComment(c.text("comment"))
	}
	// Names are read back in lower case, and of two that then agree, the one written in lower case stays.
	if name = strings.ToLower(name); sections[name] == nil {
		sections[name] = section
	}
	return nil, nil
}

// visibleFirewalls are the files in which a name with the scope "", "guest/" or "dc/" is looked up, nearest first.
func (c *call) visibleFirewalls(scope string) []*firewallFile {
	var files []*firewallFile
	if scope != "dc/" && c.has("vmid") {
		files = append(files, c.firewall())
	}
	if scope != "guest/" {
		files = append(files, c.firewallOf(datacenterFirewall))
	}
	return files
}
