package token

import (
	"context"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// Delete removes what is ours, and keeps what would take someone else's token or ACL with it.
func Delete(ctx context.Context, api *proxmox.Client, spec Spec, record Record) error {
	writing.Lock()
	defer writing.Unlock()
	return newAccount(api, spec, record).remove(ctx)
}

func (a *account) remove(ctx context.Context) error {
	return retryIfReplyLost(func() error {
		if err := a.observe(ctx); err != nil {
			return err
		}
		return runAll(ctx, a.removalSteps(ctx))
	})
}

// removalSteps begins with the tokens, since a CCM that can log in but sees no VM deletes Nodes, and
// ends with the user, whose mark is the proof for the rest.
func (a *account) removalSteps(ctx context.Context) (steps []step) {
	if a.user != nil && !a.ownsUser() {
		return nil
	}
	for _, name := range a.ownTokens() {
		steps = append(steps, a.deleteToken(name))
	}
	privileges, roleExists := a.roles[a.spec.Role]
	ownRole := roleExists && a.ownsRole()
	keepRole := ownRole && a.roleUsedByOthers()
	if ownRole && !keepRole {
		steps = append(steps, step{needs: toChangeRole, run: func(ctx context.Context) error { return a.api.DeleteRole(ctx, a.spec.Role) }})
	}
	if a.user == nil {
		return steps
	}
	if !keepRole && len(a.foreignGrants()) == 0 && len(a.ownTokens()) == len(a.tokens()) {
		return append(steps, step{needs: a.toAllocateUser(), run: func(ctx context.Context) error { return a.api.DeleteUser(ctx, a.spec.User) }})
	}

	released, kept := a.markWith(nil, true), "The user "+a.spec.User
	if keepRole {
		kept += " with its role"
		for _, entry := range slices.DeleteFunc(slices.Clone(a.acls), func(e proxmox.ACL) bool { return !a.ownsACL(e) || e.Type != "user" }) {
			steps = append(steps, a.revokeStep(entry, privileges))
		}
	} else {
		released.Role = ""
	}
	problem.Warn(ctx, problem.New(kept+" is kept",
		"Deleting it would delete tokens or ACLs that someone else made. Only this resource's own are removed. "+
			"`pveum acl list` and `pveum user token list %s` show the rest, and `pveum user delete` and `pveum role delete` remove it.", a.spec.User))
	return append(steps, a.writeMark(released))
}
