package token

import (
	"context"
	"errors"
	"slices"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/permission"
)

// step is one write. Drift, the permission check and the apply all come from the same steps.
type step struct {
	// drift says what differs.
	drift string
	needs []permission.Need
	run   func(context.Context) error
}

func runAll(ctx context.Context, steps []step) error {
	for _, s := range steps {
		if err := s.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// describeDrift lists what differs, sorted.
func describeDrift(steps []step) (all []string) {
	for _, s := range steps {
		all = append(all, s.drift)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

var (
	toChangeUser = []permission.Need{permission.ChangeUser.Here()}
	toChangeRole = []permission.Need{permission.ChangeRole.Here()}
)

func (c *comparison) toAllocateUser() []permission.Need {
	return []permission.Need{permission.AllocateUser.On("/access/realm/" + c.spec.realm()), permission.ChangeUser.Here()}
}

// markWith returns the mark that records these paths.
func (c *comparison) markWith(paths []string, unclaimed bool) userMark {
	return userMark{
		Addon: c.spec.Addon, Cluster: c.spec.Cluster, Owner: c.record.Owner, Role: c.spec.Role, Paths: paths,
		NodeCluster: c.spec.NodeCluster, Disks: c.spec.Disks, Provisional: c.disks.provisional, Unclaimed: unclaimed,
	}
}

// interimMark covers both what was granted and what is about to be.
func (c *comparison) interimMark() userMark {
	return c.markWith(slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.grantedPaths(), c.paths())))), c.creating)
}

func (a *account) writeMark(m userMark) step {
	return step{"the user's comment does not record what it is granted", toChangeUser, func(ctx context.Context) error {
		return a.api.CommentUser(ctx, a.spec.User, m.String())
	}}
}

func (a *account) userSteps() (steps []step) {
	m := a.interimMark()
	if a.user == nil {
		return []step{{"the user is gone", a.toAllocateUser(), func(ctx context.Context) error {
			return a.api.CreateUser(ctx, a.spec.User, m.String())
		}}}
	}
	if a.mark == nil || a.mark.String() != m.String() {
		steps = append(steps, a.writeMark(m))
	}
	if !a.user.Enable || a.user.Expire != 0 {
		steps = append(steps, step{"the user is disabled or has an expiry", toChangeUser, func(ctx context.Context) error {
			return a.api.EnableUser(ctx, a.spec.User)
		}})
	}
	return steps
}

func (a *account) roleSteps() []step {
	found, exists := a.roles[a.spec.Role]
	if !exists {
		return []step{{"the role is gone", toChangeRole, a.createRole}}
	}
	var differences []string
	if missing := without(a.privileges(), found); len(missing) > 0 {
		differences = append(differences, "lacks "+strings.Join(missing, ", "))
	}
	if extra := without(found, a.privileges()); len(extra) > 0 {
		differences = append(differences, "also has "+strings.Join(extra, ", "))
	}
	if differences == nil {
		return nil
	}
	return []step{{"the role " + strings.Join(differences, " and "), toChangeRole, func(ctx context.Context) error {
		return a.api.UpdateRole(ctx, a.spec.Role, a.privileges())
	}}}
}

// createRole withdraws the mark's claim if someone else has just made a role of that name.
func (a *account) createRole(ctx context.Context) error {
	err := a.api.CreateRole(ctx, a.spec.Role, a.privileges())
	if !proxmox.Says(err, "already exists") {
		return err
	}
	m := a.interimMark()
	m.Role = ""
	return errors.Join(a.foreignRole(), a.writeMark(m).run(ctx))
}

func (a *account) grantSteps(kind, subject string, paths []string) (steps []step) {
	for _, path := range paths {
		entry := proxmox.ACL{
			Path: proxmox.Text(path), Type: proxmox.Text(kind), Subject: proxmox.Text(subject), Role: proxmox.Text(a.spec.Role), Propagate: true,
		}
		steps = append(steps, a.grantIfMissing(entry, permission.Granting(path, a.privileges()))...)
	}
	return steps
}

// userGrantSteps does not let the entries on single VMs propagate, since what a pool lends its members cannot be passed on that way.
func (a *account) userGrantSteps() []step {
	steps := a.grantSteps("user", a.spec.User, a.userPaths())
	for _, id := range a.disks.vms {
		entry := proxmox.ACL{Path: proxmox.Text(vmPath(id)), Type: "user", Subject: proxmox.Text(a.spec.User), Role: proxmox.Text(a.spec.Role)}
		steps = append(steps, a.grantIfMissing(entry, permission.GrantingOnNode(a.spec.Pool, a.privileges()))...)
	}
	return steps
}

func (a *account) grantIfMissing(entry proxmox.ACL, need permission.Need) []step {
	if slices.Contains(a.acls, entry) {
		return nil
	}
	return []step{{string(entry.Subject + " lacks its ACL on " + entry.Path), []permission.Need{need}, a.writingACL(a.api.Grant, entry)}}
}

// writingACL has nothing left to do once the entry's VM is gone, since Proxmox deletes its ACLs with it.
func (a *account) writingACL(write func(context.Context, proxmox.ACL) error, entry proxmox.ACL) func(context.Context) error {
	return func(ctx context.Context) error {
		refusal := write(ctx, entry)
		if !a.refusedSinceGone(ctx, a.grantedVM(entry), refusal) {
			return refusal
		}
		// A VM that is only hidden from the credentials keeps its ACL.
		acls, err := a.api.ACLs(ctx)
		if slices.Contains(acls, entry) {
			return refusal
		}
		return err
	}
}

func (a *account) revokeStep(entry proxmox.ACL, privileges []string) step {
	need := permission.Granting(string(entry.Path), privileges)
	if a.grantedVM(entry) != 0 {
		need = permission.GrantingOnNode(a.spec.Pool, privileges)
	}
	return step{string(entry.Subject + " still has its ACL on " + entry.Path), []permission.Need{need}, a.writingACL(a.api.Revoke, entry)}
}

func (c *comparison) wantsACL(entry proxmox.ACL) bool {
	if string(entry.Subject) != c.spec.User {
		return slices.Contains(c.keptPaths(), string(entry.Path))
	}
	return !c.disks.perVM && slices.Contains(c.formerPools, string(entry.Path)) ||
		slices.Contains(c.userPaths(), string(entry.Path)) || slices.Contains(c.disks.vms, c.grantedVM(entry))
}

// cleanupSteps takes away what is no longer wanted, once what is wanted works: tokens before ACLs.
func (a *account) cleanupSteps(next Record) []step {
	steps, kept := a.unusedTokenSteps(next)
	for _, entry := range a.acls {
		if a.ownsACL(entry) && !a.wantsACL(entry) && slices.Contains(kept, string(entry.Subject)) {
			steps = append(steps, a.revokeStep(entry, a.privileges()))
		}
	}
	if final := a.markWith(a.keptPaths(), false); final.String() != a.interimMark().String() {
		steps = append(steps, a.writeMark(final))
	}
	return steps
}
