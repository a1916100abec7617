package change

import (
	"cmp"
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

// memberCount follows a cluster's etcd members through a change.
type memberCount struct {
	up []string
	// staying counts only members that are up, and leaving those that are down too.
	staying, leaving int
	refused          bool
}

func (m *memberCount) count(n ExistingNode) {
	if n.ControlPlane && n.isServing() {
		m.up = append(m.up, n.Name)
		m.staying++
	}
}

func (m *memberCount) subtract(n ExistingNode) {
	if !n.ControlPlane || !n.Joined {
		return
	}
	if m.leaving++; n.Up {
		m.staying--
	}
}

// judge wants the members that stay to be a majority of the old cluster or of the new one. Growing
// and shrinking pass, since the members that stay are all of one or the other.
func (m *memberCount) judge(cluster string, joining int) error {
	if m.refused || m.leaving == 0 || joining == 0 || m.staying > min(m.leaving, joining) {
		return nil
	}
	m.refused = true
	return problem.Refuse("", "Too few control planes of "+cluster+" would stay",
		"Terraform may destroy the old ones before a new one has joined, and etcd's data would go with them. The members that stay must be up, "+
			"and outnumber either those that go or those that are new. Up now: %s.\n\n"+
			"Take two applies: first add the new control planes and keep the old ones, then remove the old ones. "+
			"If a member is tainted, untaint it. One of several can then be made anew with -replace. To start afresh, destroy the cluster first.",
		cmp.Or(strings.Join(sorted(m.up), ", "), "none"))
}
