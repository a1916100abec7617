package proxmox

import (
	"slices"
	"strings"
)

// TagChange returns the write that gives a VM these tags, or nil if it has them in any order and case. Tags that
// stay keep their place and spelling: a datacenter may preserve both, and checks privileges for each tag that differs.
func (s Settings) TagChange(wanted []string) Settings {
	have := s.Tags()
	tags := slices.DeleteFunc(slices.Clone(have), func(tag string) bool { return !hasTag(wanted, tag) })
	for _, tag := range wanted {
		if !hasTag(have, tag) {
			tags = append(tags, tag)
		}
	}
	if slices.Equal(tags, have) {
		return nil
	}
	return Settings{"tags": strings.Join(tags, ";")}
}

func hasTag(tags []string, tag string) bool {
	return slices.ContainsFunc(tags, func(other string) bool { return strings.EqualFold(other, tag) })
}

// SpellTags returns a VM's next tags with the new ones as the datacenter will store them. Proxmox checks
// privileges before it lowers their case.
func (d Datacenter) SpellTags(have, next []string) []string {
	spelt := slices.Clone(next)
	for i, tag := range spelt {
		if !d.CaseSensitiveTags && !slices.Contains(have, tag) {
			spelt[i] = strings.ToLower(tag)
		}
	}
	return spelt
}

// GuardedTags returns the tags that a change adds or removes, and that are known to take Sys.Modify on /.
func (d Datacenter) GuardedTags(have, next []string) []string {
	var guarded []string
	for _, tag := range slices.Concat(have, next) {
		// A tag on a guest that the caller sees is listed as allowed unless a policy guards it.
		removed := !slices.Contains(next, tag)
		unlisted := (removed || d.TagAccess != "free") && !slices.Contains(d.AllowedTags, tag)
		if (removed || !slices.Contains(have, tag)) && (unlisted || slices.Contains(d.RegisteredTags, tag)) {
			guarded = append(guarded, tag)
		}
	}
	return guarded
}
