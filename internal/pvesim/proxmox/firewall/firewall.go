// Package firewall keeps and checks the firewalls of the datacenter, the hosts and the VMs. It filters no traffic.
package firewall

import (
	"crypto/sha1"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

func (s *State) Routes() []api.Route {
	const groups = "/cluster/firewall/groups"
	datacenter := permissions{api.Needs("/", "Sys.Audit"), api.Needs("/", "Sys.Modify")}
	host := permissions{api.Needs("/nodes/{node}", "Sys.Audit"), api.Needs("/nodes/{node}", "Sys.Modify")}
	name, rules := nameParam.MaxLength(18), &ruleAPI{s}
	return slices.Concat(
		s.optionRoutes(api.NodePath+"/firewall", hostOptions, host), rules.routes(api.NodePath+"/firewall/rules", host),
		s.fileRoutes(api.VMPath+"/firewall", vmOptions, permissions{api.OnVM("VM.Audit"), api.OnVM("VM.Config.Network")}),
		s.fileRoutes("/cluster/firewall", datacenterOptions, datacenter),
		rules.routes(groups+"/{group}", datacenter),
		[]api.Route{
			api.On("GET "+groups, nil, nil, func(c *api.Call) (any, error) { return withDigest(s.sectionIndex(c, securityGroups)), nil }),
			api.On("POST "+groups, param.Set{
				"group": name.Required(), "rename": name, "comment": param.String, "digest": digestParam,
			}, datacenter.modify, func(c *api.Call) (any, error) { return s.createSection(c, securityGroups) }),
			api.On("DELETE "+groups+"/{group}", nil, datacenter.modify, api.Finding(rules.rulesOfCall, rules.deleteSecurityGroup)),
		},
	)
}

// State is /etc/pve/firewall, and the hosts' own firewall files.
type State struct {
	files map[int]*file
	// sdnSets names the IP sets that SDN makes, of the VNets that a caller may audit.
	sdnSets func(*api.Call) []string
}

func New(sdnSets func(*api.Call) []string) *State {
	return &State{files: map[int]*file{}, sdnSets: sdnSets}
}

// file is cluster.fw or a VMID's .fw, which exists apart from the VM.
type file struct {
	options param.Section
	rules   []param.Section
	groups  map[string]*namedList
	ipsets  map[string]*namedList
	aliases map[string]param.Section // by name in lower case
}

// namedList is a security group with its rules, or an IP set with its addresses.
type namedList struct {
	comment string
	entries []param.Section
}

// datacenterID is the key of cluster.fw among the VMIDs. The hosts' files have the keys below it.
const datacenterID = 0

func (s *State) fileByID(id int) *file {
	if s.files[id] == nil {
		s.files[id] = &file{
			options: param.Section{}, groups: map[string]*namedList{}, ipsets: map[string]*namedList{}, aliases: map[string]param.Section{},
		}
	}
	return s.files[id]
}

// fileOfCall is the file that the call's path names. Proxmox checks neither that the VM exists nor where it is.
func (s *State) fileOfCall(c *api.Call) *file {
	if c.Has("node") && !c.Has("vmid") {
		return s.fileByID(-1 - slices.Index(c.Hosts, c.Host))
	}
	return s.fileByID(c.VMID())
}

func (s *State) RemoveVM(vmid int) { delete(s.files, vmid) }

// CopyVM replaces whatever an earlier owner of the new id left.
func (s *State) CopyVM(from, to int) {
	delete(s.files, to)
	source, copied := s.fileByID(from), s.fileByID(to)
	copied.options, copied.rules = maps.Clone(source.options), cloneEntries(source.rules)
	for name, set := range source.ipsets {
		copied.ipsets[name] = &namedList{set.comment, cloneEntries(set.entries)}
	}
	for name, alias := range source.aliases {
		copied.aliases[name] = maps.Clone(alias)
	}
}

func cloneEntries(entries []param.Section) []param.Section {
	var copies []param.Section
	for _, entry := range entries {
		copies = append(copies, maps.Clone(entry))
	}
	return copies
}

// storedComment is what comes back of a comment that was written at the end of a line.
func storedComment(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	if line = strings.TrimSpace(line); line == "0" {
		return ""
	}
	return line
}

// withoutBlanks drops the keys that the file would not hold.
func withoutBlanks(entry param.Section) param.Section {
	entry["comment"] = storedComment(entry["comment"])
	maps.DeleteFunc(entry, func(_, value string) bool { return value == "" })
	return entry
}

// digest covers one list, not the file: a change of options leaves the rules' digest as it was.
func digest(entries ...param.Section) string {
	var text []byte
	for _, entry := range entries {
		for _, key := range param.SortedKeys(entry) {
			text = fmt.Appendf(text, "%s:%s\n", key, entry[key])
		}
	}
	return fmt.Sprintf("%x", sha1.Sum(text))
}

var numericFields = param.Set{"enable": param.Int, "ipversion": param.Int, "nomatch": param.Int}

// withDigest gives each entry the digest of them all.
func withDigest(entries []param.Section) []reply.Object {
	list, sum := []reply.Object{}, digest(entries...)
	for _, entry := range entries {
		list = append(list, entry.AddTo(reply.Object{"digest": sum}, numericFields))
	}
	return list
}

// visibleFiles are the files in which a name with the scope "", "guest/" or "dc/" is looked up, nearest first.
func (s *State) visibleFiles(c *api.Call, scope string) []*file {
	var files []*file
	if scope != "dc/" && c.Has("vmid") {
		files = append(files, s.fileOfCall(c))
	}
	if scope != "guest/" {
		files = append(files, s.fileByID(datacenterID))
	}
	return files
}

func (s *State) findAlias(c *api.Call, scope, name string) param.Section {
	for _, f := range s.visibleFiles(c, scope) {
		if alias := f.aliases[strings.ToLower(name)]; alias != nil {
			return alias
		}
	}
	return nil
}

var (
	logLevel  = param.Enum("emerg", "alert", "crit", "err", "warning", "notice", "info", "debug", "nolog")
	policy    = param.Enum("ACCEPT", "REJECT", "DROP")
	nameParam = param.Match(namePattern).MinLength(2).MaxLength(64)

	vmOptions = param.Set{
		"enable": param.Bool, "macfilter": param.Bool, "dhcp": param.Bool, "ndp": param.Bool, "radv": param.Bool, "ipfilter": param.Bool,
		"policy_in": policy, "policy_out": policy, "log_level_in": logLevel, "log_level_out": logLevel,
	}
	hostOptions = param.Set{
		"enable": param.Bool, "ndp": param.Bool, "nftables": param.Bool, "nosmurfs": param.Bool, "tcpflags": param.Bool,
		"log_level_in": logLevel, "log_level_out": logLevel, "nf_conntrack_max": param.Int.Min(32768),
	}
	datacenterOptions = param.Set{
		"enable": param.Int.Min(0), "ebtables": param.Bool,
		"policy_in": policy, "policy_out": policy, "policy_forward": param.Enum("ACCEPT", "DROP"),
		"log_ratelimit": param.Properties{Default: "enable", Keys: param.Set{
			"enable": param.Bool.Required(), "burst": param.Int.Min(0), "rate": param.Match(`[1-9][0-9]*/(second|minute|hour|day)`),
		}}.Spec(),
	}
)

// permissions is who may read and who may change one firewall file.
type permissions struct{ audit, modify api.Permission }

var digestParam = param.String.MaxLength(64)

func (s *State) optionRoutes(path string, options param.Set, may permissions) []api.Route {
	return []api.Route{
		api.On("GET "+path+"/options", nil, may.audit, func(c *api.Call) (any, error) {
			values := s.fileOfCall(c).options
			return values.AddTo(reply.Object{"digest": digest(values)}, options), nil
		}),
		api.On("PUT "+path+"/options", options.With(param.Set{"delete": param.ConfigID.List(), "digest": digestParam}), may.modify,
			func(c *api.Call) (any, error) { return nil, s.setOptions(c, options) }),
	}
}

func (s *State) fileRoutes(path string, options param.Set, may permissions) []api.Route {
	return slices.Concat(
		s.optionRoutes(path, options, may),
		[]api.Route{api.On("GET "+path+"/refs", param.Set{"type": param.Enum("alias", "ipset")}, may.audit, s.listRefs)},
		(&ruleAPI{s}).routes(path+"/rules", may), (&ipSetAPI{s}).routes(path+"/ipset", may), (&aliasAPI{s}).routes(path+"/aliases", may),
	)
}

func (s *State) setOptions(c *api.Call, known param.Set) error {
	f := s.fileOfCall(c)
	if err := param.CheckUnmodified(c.Text("digest"), digest(f.options)); err != nil {
		return err
	}
	options := maps.Clone(f.options)
	for _, name := range c.List("delete") {
		if _, ok := known[name]; !ok {
			return reply.BadParam("delete", "no such option '%s'", name)
		}
		delete(options, name)
	}
	maps.Copy(options, c.Given(known))
	f.options = options
	return nil
}

func (s *State) listRefs(c *api.Call) (any, error) {
	refs := []reply.Object{}
	add := func(kind, scope, name, ref, comment string) {
		if !c.Has("type") || c.Text("type") == kind {
			o := reply.Object{"type": kind, "scope": scope, "name": name, "ref": ref}
			reply.SetText(o, "comment", comment)
			refs = append(refs, o)
		}
	}
	for _, name := range s.sdnSets(c) {
		add("ipset", "sdn", name, "+"+name, "")
	}
	for _, scope := range []string{"dc", "guest"} {
		for _, f := range s.visibleFiles(c, scope+"/") {
			for _, name := range param.SortedKeys(f.ipsets) {
				add("ipset", scope, name, "+"+name, f.ipsets[name].comment)
			}
			for _, name := range param.SortedKeys(f.aliases) {
				add("alias", scope, name, name, f.aliases[name]["comment"])
			}
		}
	}
	return refs, nil
}
