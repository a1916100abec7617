package proxmox

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"net"
	"strings"
)

// Datacenter is what datacenter.cfg means for guests. Without Sys.Audit on / Proxmox shows only the tag style and
// the allowed tags, and the rest is zero.
type Datacenter struct {
	// FirstID and LastID bound the ids that are chosen automatically. They are 0 unless next-id is set.
	FirstID, LastID   int
	MACPrefix         string
	CaseSensitiveTags bool
	// AllowedTags are the known tags that the caller may set and remove.
	AllowedTags []string
	// RegisteredTags take Sys.Modify on /, and so does every tag outside AllowedTags if TagAccess is not "free".
	RegisteredTags []string
	TagAccess      string
}

// Datacenter reads the cluster's options.
func (c *Client) Datacenter(ctx context.Context) (Datacenter, error) {
	var reply struct {
		NextID     Text     `json:"next-id"`
		MACPrefix  Text     `json:"mac_prefix"`
		TagStyle   Text     `json:"tag-style"`
		TagAccess  Text     `json:"user-tag-access"`
		Allowed    []string `json:"allowed-tags"`
		Registered []string `json:"registered-tags"`
	}
	err := c.Get(ctx, Path("cluster", "options"), nil, &reply)
	d := Datacenter{
		MACPrefix: string(reply.MACPrefix), CaseSensitiveTags: Enabled(optionFields(reply.TagStyle)["case-sensitive"]),
		AllowedTags: reply.Allowed, RegisteredTags: reply.Registered, TagAccess: cmp.Or(optionFields(reply.TagAccess)["user-allow"], "free"),
	}
	if ids := optionFields(reply.NextID); len(ids) > 0 {
		d.FirstID, d.LastID = number(ids["lower"], MinVMID), number(ids["upper"], 1_000_000)-1
	}
	return d, err
}

// optionFields reads an option that Proxmox has expanded into an object. One that is unset has no fields.
func optionFields(option Text) Settings {
	var fields map[string]Text
	_ = json.Unmarshal([]byte(option), &fields)
	return settingsOf(fields)
}

// NewMAC returns a random address with a prefix as mac_prefix has it, which may end inside a byte.
func NewMAC(prefix string) string {
	var random [6]byte
	rand.Read(random[:])
	prefix = cmp.Or(prefix, "BC:24:11")
	return strings.ToUpper(prefix + net.HardwareAddr(random[:]).String()[len(prefix):])
}
