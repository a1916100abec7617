package pvesim

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

var (
	nextIDFormat   = param.Properties{Keys: param.Set{"lower": param.Int.Min(100), "upper": param.Int.Min(100)}}
	tagStyleFormat = param.Properties{Keys: param.Set{
		"case-sensitive": param.Bool, "ordering": param.Enum("config", "alphabetical"),
		"shape": param.Enum("full", "circle", "dense", "none"), "color-map": param.String,
	}}
	tagAccessFormat = param.Properties{Keys: param.Set{
		"user-allow": param.Enum("none", "list", "existing", "free"), "user-allow-list": param.Tags,
	}}
	datacenterOptions = param.Set{
		"next-id": nextIDFormat.Spec(), "tag-style": tagStyleFormat.Spec(), "user-tag-access": tagAccessFormat.Spec(),
		"registered-tags": param.Tags, "mac_prefix": param.Match(`(?i)[a-f0-9][02468ace](:[a-f0-9]{2}){0,2}:?`),
		"description": param.String, "keyboard": param.String, "language": param.String, "console": param.String,
		"email_from": param.String, "http_proxy": param.String, "bwlimit": param.String,
	}
)

func optionRoutes() []route {
	return []route{
		{"GET /cluster/options", nil, nil, readDatacenter},
		{"PUT /cluster/options", datacenterOptions.With(param.Set{"delete": param.ConfigID.List()}), needs("/", "Sys.Modify"), updateOptions},
	}
}

func (s *Server) macPrefix() string { return cmp.Or(s.datacenter["mac_prefix"], "BC:24:11") }

// readDatacenter shows a user without Sys.Audit only what the web interface needs.
func readDatacenter(c *call) (any, error) {
	o := object{"description": "", "mac_prefix": c.macPrefix()}
	for key, value := range c.datacenter {
		switch key {
		case "next-id":
			o[key] = nextIDFormat.Parse(value)
		case "registered-tags":
			o[key] = param.Split(value)
		case "tag-style":
			o[key] = expand(tagStyleFormat, value)
		case "user-tag-access":
			o[key] = expand(tagAccessFormat, value)
		default:
			o[key] = value
		}
	}
	if !c.may("/", "Sys.Audit") {
		maps.DeleteFunc(o, func(key string, _ any) bool { return key != "tag-style" && key != "console" })
	}
	o["allowed-tags"] = append([]string{}, c.allowedTags()...)
	return o, nil
}

func expand(format param.Properties, text string) object {
	o := object{}
	for key, value := range format.Parse(text) {
		if o[key] = typed(format.Keys, key, value); strings.HasSuffix(key, "-list") {
			o[key] = param.Split(value)
		}
	}
	return o
}

func updateOptions(c *call) (any, error) {
	maps.Copy(c.datacenter, c.given(datacenterOptions))
	for _, key := range c.list("delete") {
		delete(c.datacenter, key)
	}
	return nil, nil
}

// allowedTags lists the known tags that the user may set.
func (j *job) allowedTags() []string {
	access, registered := tagAccessFormat.Parse(j.datacenter["user-tag-access"]), param.Split(j.datacenter["registered-tags"])
	privileged, mode := j.may("/", "Sys.Modify"), access["user-allow"]
	if mode == "none" && !privileged {
		return nil
	}
	tags := param.Split(access["user-allow-list"])
	if mode != "list" && mode != "none" {
		for _, v := range j.vms {
			if j.may(vmACLPath(v.id), "VM.Audit") {
				tags = append(tags, param.Split(v.config["tags"])...)
			}
		}
	}
	if privileged {
		return sortedSet(append(tags, registered...))
	}
	return slices.DeleteFunc(sortedSet(tags), func(tag string) bool { return slices.Contains(registered, tag) })
}

// checkTags applies the datacenter's rules to every tag that is added or removed.
func (j *job) checkTags(vmid int, before, after string) error {
	if err := j.require(vmACLPath(vmid), "VM.Config.Options"); err != nil || j.may("/", "Sys.Modify") {
		return err
	}
	free := cmp.Or(tagAccessFormat.Parse(j.datacenter["user-tag-access"])["user-allow"], "free") == "free"
	old, wanted := param.Split(before), param.Split(after)
	for _, tag := range slices.Concat(old, wanted) {
		if slices.Contains(old, tag) == slices.Contains(wanted, tag) {
			continue
		}
		if slices.Contains(param.Split(j.datacenter["registered-tags"]), tag) || (!free && !slices.Contains(j.allowedTags(), tag)) {
			return forbidden("/", "Sys.Modify for modifying tag '"+tag+"'")
		}
	}
	return nil
}

// respellTags gives tags the form in which they are stored. None at all reads back as a space.
func (s *Server) respellTags(text string) string {
	style := tagStyleFormat.Parse(s.datacenter["tag-style"])
	if style["case-sensitive"] != "1" {
		text = strings.ToLower(text)
	}
	var tags []string
	for _, tag := range param.Split(text) {
		if !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	if style["ordering"] != "config" {
		slices.Sort(tags)
	}
	return cmp.Or(strings.Join(tags, ";"), " ")
}
