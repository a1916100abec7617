package token

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/problem"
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

// recoverRecord rebuilds what the private state held: Terraform drops that when the provider dies in
// an update or a destroy. The rest of the state names the user, its role and its token, so the
// account is taken for ours unless that token has since been issued to someone else.
func (c *comparison) recoverRecord() {
	if c.record.Owner != "" || c.record.Token == "" || c.mark == nil {
		return
	}
	token, exists := c.tokens()[c.record.Token]
	reissued := exists && !expired(token.Expire) && c.tokenRejected
	if reissued || c.mark.Addon != c.spec.Addon || c.mark.Cluster != c.spec.Cluster || c.mark.Role != c.spec.Role {
		return
	}
	c.record.Owner = c.mark.Owner
	for _, name := range c.ownTokens() {
		// A later one is of the run that died, and nobody has its secret.
		if generation(name) < generation(c.record.Token) && generation(name) > generation(c.record.Previous) {
			c.record.Previous, c.record.RotatedAt = name, time.Now().Unix()
		}
	}
}

// adoptUnclaimed takes over an account of the same add-on and cluster that no state holds.
func (c *comparison) adoptUnclaimed() bool {
	if c.mark == nil || !c.mark.Unclaimed || c.mark.Addon != c.spec.Addon || c.mark.Cluster != c.spec.Cluster {
		return false
	}
	c.record.Owner = c.mark.Owner
	return true
}

func (c *comparison) ownsToken(name string) bool {
	token, exists := c.tokens()[name]
	return exists && (token.Comment == tokenMark(c.record.Owner) || name == c.record.Token && !c.tokenRejected)
}

func (c *comparison) ownTokens() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.tokens())), func(name string) bool { return !c.ownsToken(name) })
}

// ownsUser goes by the tokens if the user's comment was overwritten.
func (c *comparison) ownsUser() bool {
	if c.mark != nil {
		return c.mark.Owner == c.record.Owner
	}
	return len(c.ownTokens()) > 0 && !strings.Contains(string(c.user.Comment), markFamily)
}

// ownsRole falls back on the state once the user is deleted, unless others hold the role by then.
func (c *comparison) ownsRole() bool {
	if c.mark != nil {
		return c.mark.Role == c.spec.Role
	}
	return !c.creating && (c.user != nil || !c.roleUsedByOthers())
}

func (c *comparison) isOurSubject(entry proxmox.ACL) bool {
	name, isToken := strings.CutPrefix(string(entry.Subject), c.spec.User+"!")
	return string(entry.Subject) == c.spec.User || isToken && c.ownsToken(name)
}

// grantedPaths are those on which an entry of our role for our user is our own work.
func (c *comparison) grantedPaths() []string {
	if c.mark != nil {
		return c.mark.Paths
	}
	return c.paths()
}

func (c *comparison) ownsACL(entry proxmox.ACL) bool {
	paths := c.grantedPaths()
	granted := slices.Contains(paths, string(entry.Path)) || entry.Path == "/storage" && slices.Contains(paths, "/")
	return string(entry.Role) == c.spec.Role && c.isOurSubject(entry) && (granted || c.grantedVM(entry) != 0)
}

func (c *comparison) roleUsedByOthers() bool {
	return slices.ContainsFunc(c.acls, func(e proxmox.ACL) bool { return string(e.Role) == c.spec.Role && !c.ownsACL(e) })
}

// foreignGrants describes what others have granted to the user or its tokens.
func (c *comparison) foreignGrants() (grants []string) {
	for _, entry := range c.acls {
		if c.isOurSubject(entry) && !c.ownsACL(entry) {
			grants = append(grants, string(entry.Role+" on "+entry.Path+" for "+entry.Subject))
		}
	}
	slices.Sort(grants)
	return grants
}

// checkOwnership refuses a user or a role that is someone else's.
func (c *comparison) checkOwnership() *problem.Problem {
	_, roleExists := c.roles[c.spec.Role]
	switch {
	case c.user != nil && !c.ownsUser() && c.mark != nil:
		return problem.At("user_id", "The user "+c.spec.User+" already exists",
			"Another resource or state made it, for the %s of the cluster %q, and it is left alone. "+
				"Choose another cluster or user_id, unless that state is lost or was never saved. %s",
			strings.ToUpper(string(c.mark.Addon)), c.mark.Cluster, problem.ImportHint("pve_"+string(c.mark.Addon)+"_token", c.spec.User))
	case c.user != nil && !c.ownsUser():
		return problem.At("user_id", "The user "+c.spec.User+" already exists",
			"It does not bear this provider's mark, and is never taken over. Set user_id to a name that is not in use.")
	case roleExists && !c.ownsRole():
		return c.foreignRole()
	}
	return nil
}

func (c *comparison) foreignRole() *problem.Problem {
	return problem.At("role_id", "The role "+c.spec.Role+" already exists",
		"Nothing shows that it belongs to %s, so it is never taken over. Set role_id to a name that is not in use.", c.spec.User)
}
