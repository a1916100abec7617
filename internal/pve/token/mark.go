package token

import (
	"encoding/json"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

const (
	markFamily = "terraform-provider-pve/"
	markPrefix = markFamily + "1 "
	// Proxmox's limit for a user's comment.
	longestMark = 2048
)

// userMark is the user's comment. Roles and ACLs have none, so it is written before they are, and
// names them.
type userMark struct {
	Addon   Addon    `json:"addon"`
	Cluster string   `json:"cluster"`
	Owner   string   `json:"owner"`
	Role    string   `json:"role"`
	Paths   []string `json:"paths"`
	// NodeCluster and Disks let a new node find its grant without the token's state.
	NodeCluster string `json:"node_cluster,omitempty"`
	Disks       Disks  `json:"disks,omitempty"`
	// Provisional lists the VMs whose grant each refresh looks at again.
	Provisional []int `json:"provisional,omitempty"`
	// Unclaimed is set while no state holds the account, which a create may then take up.
	Unclaimed bool `json:"unclaimed,omitempty"`
}

func (m userMark) String() string {
	text, _ := json.Marshal(m)
	return markPrefix + string(text)
}

// spec is as much of it as the mark tells.
func (m userMark) spec(user string) Spec {
	spec := Spec{Scope: Scope{Addon: m.Addon}, Cluster: m.Cluster, User: user, Role: m.Role, NodeCluster: m.NodeCluster, Disks: m.Disks}
	for _, path := range m.Paths {
		if pool, ok := strings.CutPrefix(path, "/pool/"); ok {
			spec.Pool = pool
		} else if storage, ok := strings.CutPrefix(path, "/storage/"); ok {
			spec.Storages = append(spec.Storages, storage)
		}
		spec.Replication = spec.Replication || path == "/nodes"
	}
	return spec
}

// parseMark returns nil for any other comment. It allows for a note before or after the mark.
func parseMark(comment proxmox.Text) *userMark {
	_, text, found := strings.Cut(string(comment), markPrefix)
	var m userMark
	if !found || json.NewDecoder(strings.NewReader(text)).Decode(&m) != nil || m.Owner == "" {
		return nil
	}
	return &m
}

func tokenMark(owner string) proxmox.Text { return proxmox.Text(markPrefix + owner) }
