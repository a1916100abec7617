package token

import (
	"context"
	"slices"
	"sync"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// writing keeps one resource from taking another's create in flight for an abandoned one. Proxmox
// serialises these writes anyway.
var writing sync.Mutex

// Create makes the account, or finishes one that no state holds. A failure leaves nothing behind,
// as far as Proxmox can still be reached.
func Create(ctx context.Context, api *proxmox.Client, spec Spec) (Record, error) {
	writing.Lock()
	defer writing.Unlock()
	clear(noCSIUser)
	a := accountToCreate(api, spec)
	if err := a.observe(ctx); err != nil {
		return Record{}, err
	}
	if a.adoptUnclaimed() && a.mark.Role != spec.Role && a.mark.Role != "" {
		if err := a.removeWithRole(ctx, a.mark.Role); err != nil {
			return Record{}, err
		}
	}
	err := a.apply(ctx, Replace)
	if err != nil && a.observe(ctx) == nil && a.user != nil && a.ownsUser() {
		if left := a.removeWithRole(ctx, spec.Role); left != nil {
			problem.Warn(ctx, problem.New("The user "+spec.User+" is left half made", "%w. The next apply finishes it.", left))
		}
	}
	return a.record, err
}

func (a *account) removeWithRole(ctx context.Context, role string) error {
	old := *a
	old.spec.Role = role
	return old.remove(ctx)
}

// Change is the outcome of an update.
type Change struct {
	Record Record
	// Retiring is what Retire would mend.
	Retiring []string
}

// Update returns the new record, also when it fails. It leaves every earlier token working.
func Update(ctx context.Context, api *proxmox.Client, spec Spec, record Record, renewal Renewal) (Change, error) {
	writing.Lock()
	defer writing.Unlock()
	clear(noCSIUser)
	a := newAccount(api, spec, record)
	err := a.apply(ctx, renewal)
	return Change{a.record, describeDrift(a.retireSteps(a.record))}, err
}

// retryIfReplyLost looks again and goes on when the reply to a write is lost.
func retryIfReplyLost(attempt func() error) (err error) {
	for range 3 {
		if err = attempt(); !proxmox.IsOutcomeUnknown(err) {
			break
		}
	}
	return err
}

func (a *account) apply(ctx context.Context, renewal Renewal) error {
	before := a.record.Token
	return retryIfReplyLost(func() error {
		if a.record.Token != before {
			renewal = Keep
		}
		return a.converge(ctx, renewal)
	})
}

func (a *account) converge(ctx context.Context, renewal Renewal) error {
	if err := a.observe(ctx); err != nil {
		return err
	}
	if err := a.observeScope(ctx, true); err != nil {
		return err
	}
	for _, p := range []*problem.Problem{a.checkOwnership(), a.spec.checkExpiry(), a.checkMarkFits()} {
		if p != nil {
			return p
		}
	}
	if err := a.checkCurrent(); renewal == Keep && err != nil {
		return err
	}
	next := a.nextRecord(renewal)
	additions, cleanup := a.additionSteps(&next), a.cleanupSteps(next)
	if len(additions)+len(cleanup) == 0 {
		return nil
	}
	members, err := a.poolMembers(ctx)
	if err != nil {
		return err
	}
	if err = runAll(ctx, additions); err == nil {
		err = a.verify(ctx, next, members)
	}
	if err != nil {
		if next.Token != a.record.Token && next.Secret != "" {
			// If this fails too, the token is found left over by the next run.
			_ = a.deleteToken(next.Token).run(ctx)
		}
		return err
	}
	a.record = next
	return runAll(ctx, cleanup)
}

func (c *comparison) checkCurrent() error {
	switch {
	case c.tokenRejected:
		return problem.New("The token of "+c.spec.User+" has stopped working", "It was deleted or has expired since the plan was made. Plan again to replace it.")
	case c.superseded():
		return problem.New("The token of "+c.spec.User+" is not the newest", "Another run has issued one that this state does not hold. Plan again, with a refresh, to replace both.")
	}
	return nil
}

// additionSteps is every step that adds something.
func (a *account) additionSteps(next *Record) []step {
	return slices.Concat(a.userSteps(), a.roleSteps(), a.userGrantSteps(), a.previousSteps(*next), a.tokenSteps(next))
}

func (c *comparison) checkMarkFits() *problem.Problem {
	if len(c.interimMark().String()) <= longestMark {
		return nil
	}
	return problem.At("storages", "The user "+c.spec.User+" would be granted too many paths",
		"They are recorded in its comment, which holds %d characters. Name fewer storages, or change fewer at a time.", longestMark)
}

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
