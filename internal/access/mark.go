package access

import (
	"encoding/json"
	"strings"

	"terraform-provider-pve/internal/addons"
	"terraform-provider-pve/internal/proxmox"
)

const (
	markFamily = "terraform-provider-pve/"
	markPrefix = markFamily + "1 "
	// Proxmox's limit for a user's comment.
	longestMark = 2048
)

// mark is the user's comment. Roles and ACLs have none, so it is written before they are, and
// names them.
type mark struct {
	Addon   addons.Addon `json:"addon"`
	Cluster string       `json:"cluster"`
	Owner   string       `json:"owner"`
	Role    string       `json:"role"`
	Paths   []string     `json:"paths"`
	// Unclaimed is set while no state holds the account, which a create may then take up.
	Unclaimed bool `json:"unclaimed,omitempty"`
}

func (m mark) String() string {
	text, _ := json.Marshal(m)
	return markPrefix + string(text)
}

// parseMark returns nil for any other comment. It allows for a note before or after the mark.
func parseMark(comment proxmox.Text) *mark {
	_, text, found := strings.Cut(string(comment), markPrefix)
	var m mark
	if !found || json.NewDecoder(strings.NewReader(text)).Decode(&m) != nil || m.Owner == "" {
		return nil
	}
	return &m
}

func tokenMark(owner string) proxmox.Text { return proxmox.Text(markPrefix + owner) }
