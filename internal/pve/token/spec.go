// Package token keeps an add-on's role, user, token and ACLs in Proxmox as they are wanted.
//
// Every operation reads them (observe.go), tells which are ours (ownership.go), and lists the writes that
// would remove the differences (steps.go, tokens.go, disks.go). plan.go reports those steps as drift and as
// needed privileges. apply.go carries them out, and verify.go checks what the token then sees.
package token

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// Spec is what is wanted.
type Spec struct {
	Scope
	Cluster, User, Role string
	Separated           bool
	// NodeCluster is the cluster in the nodes' marks, if that is not Cluster.
	NodeCluster string
	Disks       Disks
	// Expire is in seconds since 1970, or 0 for never.
	Expire int64
	// Grace is how long a token outlives its rotation. With nil it lasts until the next one.
	Grace *time.Duration
}

// Record is what the private state remembers, under these field names. Its zero value is an account that is yet to be made.
type Record struct {
	// Owner is random, and tells this state's account from another's of the same name.
	Owner string
	// Token and Previous are names, without the user.
	Token, Previous string
	// RotatedAt is when the grace began, or 0 until the add-on is known to have Token.
	RotatedAt int64
	Secret    string `json:"-"`
}

// Renewal says whether a change issues a token, and why.
type Renewal int

// A rotation ends the token before the current one; replacing a lost token does not.
const (
	Keep Renewal = iota
	Replace
	Rotate
)

// DefaultUser names an add-on's user. The add-on comes first, so that no two clusters' names meet.
func DefaultUser(addon Addon, cluster string) string {
	return "k8s-" + string(addon) + "-" + cluster + "@pve"
}

func DefaultRole(addon Addon, cluster string) string {
	return "k8s-" + string(addon) + "-" + cluster
}

// TokenID is the full id of one of the user's tokens.
func (s Spec) TokenID(name string) string { return s.User + "!" + name }

func (s Spec) nodeCluster() string { return cmp.Or(s.NodeCluster, s.Cluster) }

func (s Spec) realm() string { return s.User[strings.LastIndex(s.User, "@")+1:] }

// checkExpiry refuses a token that would be born expired.
func (s Spec) checkExpiry() *problem.Problem {
	if !expired(proxmox.Int(s.Expire)) {
		return nil
	}
	return problem.At("expires_at", "The token of "+s.User+" is past its expiry",
		"expires_at is %s, so no token would work. Set a later time, or remove it.", time.Unix(s.Expire, 0).UTC().Format(time.RFC3339))
}

func (s Spec) checkPrivilegesExist(offered []string) error {
	if unknown := without(s.Extra, offered); len(unknown) > 0 {
		return problem.At("extra_privileges", "Proxmox has no such privilege",
			"This release does not know %s. VM.Monitor exists only in Proxmox 8, and VM.GuestAgent.* only in 9. Choose from: %s.",
			strings.Join(unknown, ", "), strings.Join(offered, ", "))
	}
	return nil
}

func expired(expire proxmox.Int) bool { return expire != 0 && int64(expire) <= time.Now().Unix() }

func without(list, others []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(others, s) })
}

// Addon is one of the two programs that call Proxmox from inside Kubernetes.
type Addon string

// The cloud controller manager and the CSI driver.
const (
	CCM Addon = "ccm"
	CSI Addon = "csi"
)

// Scope is what an add-on is to reach. An empty Pool is every VM, and no Storages every storage.
type Scope struct {
	Addon       Addon
	Pool        string
	Storages    []string
	Replication bool
	Extra       []string
}

// Privileges returns the add-on's role, in order, given the privileges that the release offers.
func (s Scope) Privileges(offered []string) []string {
	wanted, ifOffered := []string{"VM.Audit", "Sys.Audit"}, "VM.GuestAgent.Audit"
	if s.Addon == CSI {
		wanted, ifOffered = []string{"VM.Audit", "VM.Config.Disk", "Datastore.Allocate", "Datastore.AllocateSpace", "Datastore.Audit"}, ""
	}
	if s.Replication {
		wanted, ifOffered = append(wanted, "Sys.Audit", "VM.Allocate", "VM.Clone", "VM.Migrate", "VM.PowerMgmt",
			"VM.Config.CPU", "VM.Config.HWType", "VM.Config.Memory", "VM.Config.Options"), replicate
	}
	if slices.Contains(offered, ifOffered) {
		wanted = append(wanted, ifOffered)
	}
	return slices.Compact(slices.Sorted(slices.Values(append(wanted, s.Extra...))))
}

// Before Proxmox 9 had this privilege, replication jobs took Datastore.Allocate on /storage.
const replicate = "VM.Replicate"

// Paths returns where the role is granted, in order.
func (s Scope) Paths(offered []string) []string {
	if s.Pool == "" && len(s.Storages) == 0 {
		return []string{"/"}
	}
	var paths []string
	if s.Pool != "" {
		paths = append(paths, "/pool/"+s.Pool)
	}
	// Each replicated volume belongs to a VM of its own, outside any pool.
	if s.Pool == "" || s.Replication {
		paths = append(paths, "/vms")
	}
	if s.Replication {
		paths = append(paths, "/nodes")
	}
	if s.Addon == CSI && len(s.Storages) == 0 || s.Replication && !slices.Contains(offered, replicate) {
		paths = append(paths, "/storage")
	}
	for _, storage := range s.Storages {
		paths = append(paths, "/storage/"+storage)
	}
	slices.Sort(paths)
	return paths
}
