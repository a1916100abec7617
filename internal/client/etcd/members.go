package etcd

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Member is one of etcd's members.
type Member struct {
	ID       uint64
	Name     string
	PeerURLs []string
	// Healthy tells that it answers and follows a leader.
	Healthy, Leader, Learner bool

	// endpoint is where it answered.
	endpoint string
}

// Members is a whole cluster.
type Members []Member

// Some distributions add eight random hex digits to the node's name.
var randomSuffix = regexp.MustCompile(`-[0-9a-f]{8}$`)

// Find returns a node's member by name, or else by an address that no other member has.
func (all Members) Find(nodeName string, addresses []string) (Member, bool) {
	for _, is := range []func(Member) bool{
		func(m Member) bool { return strings.EqualFold(m.Name, nodeName) },
		func(m Member) bool { return randomSuffix.ReplaceAllString(m.Name, "") == nodeName },
		func(m Member) bool { return slices.ContainsFunc(addresses, m.hasAddress) },
	} {
		if found := all.where(is); len(found) == 1 {
			return found[0], true
		}
	}
	return Member{}, false
}

func (m Member) hasAddress(address string) bool {
	return slices.ContainsFunc(m.PeerURLs, func(peer string) bool {
		u, err := url.Parse(peer)
		return err == nil && u.Hostname() == address
	})
}

func (all Members) where(keep func(Member) bool) Members {
	return slices.DeleteFunc(slices.Clone(all), func(m Member) bool { return !keep(m) })
}

// Voters leaves out the learners.
func (all Members) Voters() Members { return all.where(func(m Member) bool { return !m.Learner }) }

// Unhealthy returns the voters that do not answer.
func (all Members) Unhealthy() Members {
	return all.Voters().where(func(m Member) bool { return !m.Healthy })
}

// Without returns the cluster after a member has been removed.
func (all Members) Without(id uint64) Members {
	return all.where(func(m Member) bool { return m.ID != id })
}

// WithStopped returns the cluster while a member is down.
func (all Members) WithStopped(id uint64) Members {
	all = slices.Clone(all)
	for i := range all {
		all[i].Healthy = all[i].Healthy && all[i].ID != id
	}
	return all
}

// Quorate tells whether a majority of the voters is healthy.
func (all Members) Quorate() bool { return 2*len(all.Unhealthy()) < len(all.Voters()) }

// electing tells that enough voters answer to have a leader, and that one of them knows of none.
func (all Members) electing() bool {
	answering := all.Voters().where(func(m Member) bool { return m.endpoint != "" })
	return 2*len(answering) > len(all.Voters()) && len(answering.Unhealthy()) > 0
}

// String lists the members with their health.
func (all Members) String() string {
	names := make([]string, len(all))
	for i, m := range all {
		names[i] = m.Name
		if m.Name == "" {
			names[i] = "an unstarted member"
		}
		if !m.Healthy {
			names[i] += " (down)"
		}
	}
	return strings.Join(names, ", ")
}

// healthyVoter is a healthy voter, and the leader if that is one.
func (all Members) healthyVoter() (Member, bool) {
	healthy := all.Voters().where(func(m Member) bool { return m.Healthy })
	if len(healthy) == 0 {
		return Member{}, false
	}
	return healthy[max(slices.IndexFunc(healthy, func(m Member) bool { return m.Leader }), 0)], true
}
