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
	// finding says what is amiss.
	finding string
	needs   []permission.Need
	run     func(context.Context) error
}

func runAll(ctx context.Context, steps []step) error {
	for _, s := range steps {
		if err := s.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// findings lists what is amiss, in order.
func findings(steps []step) (all []string) {
	for _, s := range steps {
		all = append(all, s.finding)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

var (
	overUser = []permission.Need{permission.ChangeUser.Here()}
	overRole = []permission.Need{permission.ChangeRole.Here()}
)

func (a *account) overRealm() []permission.Need {
	return []permission.Need{permission.AllocateUser.On("/access/realm/" + a.spec.realm()), permission.ChangeUser.Here()}
}

// markWith names paths, and the role.
func (a *account) markWith(paths []string, unclaimed bool) userMark {
	return userMark{
		Addon: a.spec.Addon, Cluster: a.spec.Cluster, Owner: a.held.Owner, Role: a.spec.Role, Paths: paths,
		NodeCluster: a.spec.NodeCluster, Disks: a.spec.Disks, Provisional: a.disks.provisional, Unclaimed: unclaimed,
	}
}

// openingMark covers both what was granted and what is about to be.
func (a *account) openingMark() userMark {
	return a.markWith(slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.grantedPaths(), a.paths())))), a.creating)
}

func (a *account) writeMark(m userMark) step {
	return step{"the user's comment does not record what it is granted", overUser, func(ctx context.Context) error {
		return a.api.CommentUser(ctx, a.spec.User, m.String())
	}}
}

// prepare is all that comes before a token is issued.
func (a *account) prepare() []step {
	return slices.Concat(a.userSteps(), a.roleSteps(), a.userGrantSteps())
}

func (a *account) userGrantSteps() []step {
	return append(a.grantSteps("user", a.spec.User, a.userPaths()), a.vmGrantSteps()...)
}

func (a *account) userSteps() (steps []step) {
	m := a.openingMark()
	if a.user == nil {
		return []step{{"the user is gone", a.overRealm(), func(ctx context.Context) error {
			return a.api.CreateUser(ctx, a.spec.User, m.String())
		}}}
	}
	if a.mark == nil || a.mark.String() != m.String() {
		steps = append(steps, a.writeMark(m))
	}
	if !a.user.Enable || a.user.Expire != 0 {
		steps = append(steps, step{"the user is disabled or has an expiry", overUser, func(ctx context.Context) error {
			return a.api.EnableUser(ctx, a.spec.User)
		}})
	}
	return steps
}

func (a *account) roleSteps() []step {
	found, exists := a.roles[a.spec.Role]
	if !exists {
		return []step{{"the role is gone", overRole, a.createRole}}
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
	return []step{{"the role " + strings.Join(differences, " and "), overRole, func(ctx context.Context) error {
		return a.api.UpdateRole(ctx, a.spec.Role, a.privileges())
	}}}
}

// createRole withdraws the mark's claim if someone else has just made a role of that name.
func (a *account) createRole(ctx context.Context) error {
	err := a.api.CreateRole(ctx, a.spec.Role, a.privileges())
	if !proxmox.Says(err, "already exists") {
		return err
	}
	m := a.openingMark()
	m.Role = ""
	return errors.Join(a.foreignRole(), a.writeMark(m).run(ctx))
}

func (a *account) grantSteps(kind, subject string, paths []string) (steps []step) {
	for _, path := range paths {
		entry := proxmox.ACL{
			Path: proxmox.Text(path), Type: proxmox.Text(kind), Subject: proxmox.Text(subject), Role: proxmox.Text(a.spec.Role), Propagate: true,
		}
		if !slices.Contains(a.acls, entry) {
			steps = append(steps, step{
				subject + " lacks its ACL on " + path, []permission.Need{permission.Granting(path, a.privileges())},
				func(ctx context.Context) error { return a.api.Grant(ctx, entry) },
			})
		}
	}
	return steps
}

func (a *account) revokeStep(entry proxmox.ACL, privileges []string) step {
	need := permission.Granting(string(entry.Path), privileges)
	if a.grantedVM(entry) != 0 {
		need = permission.GrantingOnNode(a.spec.Pool, privileges)
	}
	return step{
		string(entry.Subject + " still has its ACL on " + entry.Path), []permission.Need{need},
		func(ctx context.Context) error { return a.api.Revoke(ctx, entry) },
	}
}

func (a *account) wantsACL(entry proxmox.ACL) bool {
	if string(entry.Subject) != a.spec.User {
		return slices.Contains(a.keptPaths(), string(entry.Path))
	}
	return !a.disks.narrow && slices.Contains(a.formerPools, string(entry.Path)) ||
		slices.Contains(a.userPaths(), string(entry.Path)) || slices.Contains(a.disks.vms, a.grantedVM(entry))
}

// tidy takes away what is no longer wanted, once what is wanted works: tokens before ACLs.
func (a *account) tidy(next Held) []step {
	steps, kept := a.sweepSteps(next)
	for _, entry := range a.acls {
		if a.ownsACL(entry) && !a.wantsACL(entry) && slices.Contains(kept, string(entry.Subject)) {
			steps = append(steps, a.revokeStep(entry, a.privileges()))
		}
	}
	if final := a.markWith(a.keptPaths(), false); final.String() != a.openingMark().String() {
		steps = append(steps, a.writeMark(final))
	}
	return steps
}
