package token

import (
	"context"
	"crypto/rand"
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
func Create(ctx context.Context, api *proxmox.Client, spec Spec) (Held, error) {
	writing.Lock()
	defer writing.Unlock()
	clear(withoutDriver)
	a := &account{api: api, spec: spec, held: Held{Owner: rand.Text()}, creating: true}
	if err := a.observe(ctx); err != nil {
		return Held{}, err
	}
	if a.takeUp() && a.mark.Role != spec.Role && a.mark.Role != "" {
		if err := a.discard(ctx, a.mark.Role); err != nil {
			return Held{}, err
		}
	}
	err := a.apply(ctx, Replace)
	if err != nil && a.observe(ctx) == nil && a.user != nil && a.ownsUser() {
		if left := a.discard(ctx, spec.Role); left != nil {
			problem.Warn(ctx, problem.New("The user "+spec.User+" is left half made", "%w. The next apply finishes it.", left))
		}
	}
	return a.held, err
}

// takeUp adopts an unclaimed account of the same add-on and cluster.
func (a *account) takeUp() bool {
	if a.mark == nil || !a.mark.Unclaimed || a.mark.Addon != a.spec.Addon || a.mark.Cluster != a.spec.Cluster {
		return false
	}
	a.held.Owner = a.mark.Owner
	return true
}

func (a *account) discard(ctx context.Context, role string) error {
	old := *a
	old.spec.Role = role
	return old.remove(ctx)
}

// Change is the outcome of an update.
type Change struct {
	Held Held
	// Retiring is what Retire would mend.
	Retiring []string
}

// Update returns what is held afterwards, also when it fails. It leaves every earlier token working.
func Update(ctx context.Context, api *proxmox.Client, spec Spec, held Held, renewal Renewal) (Change, error) {
	writing.Lock()
	defer writing.Unlock()
	clear(withoutDriver)
	a := &account{api: api, spec: spec, held: held}
	err := a.apply(ctx, renewal)
	return Change{a.held, findings(a.retireSteps(a.held))}, err
}

// untilAnswered looks again and goes on when the reply to a write is lost.
func untilAnswered(attempt func() error) (err error) {
	for range 3 {
		if err = attempt(); !proxmox.IsOutcomeUnknown(err) {
			break
		}
	}
	return err
}

func (a *account) apply(ctx context.Context, renewal Renewal) error {
	before := a.held.Token
	return untilAnswered(func() error {
		if a.held.Token != before {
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
	for _, p := range []*problem.Problem{a.checkOwnership(), a.spec.CheckExpiry(), a.checkRoom()} {
		if p != nil {
			return p
		}
	}
	if err := a.checkCurrent(); renewal == Keep && err != nil {
		return err
	}
	next := a.successor(renewal)
	building, tidying := a.build(&next), a.tidy(next)
	if len(building)+len(tidying) == 0 {
		return nil
	}
	members, err := a.poolMembers(ctx)
	if err != nil {
		return err
	}
	if err = runAll(ctx, building); err == nil {
		err = a.verify(ctx, next, members)
	}
	if err != nil {
		if next.Token != a.held.Token && next.Secret != "" {
			// If this fails too, the token is found left over by the next run.
			_ = a.deleteToken(next.Token).run(ctx)
		}
		return err
	}
	a.held = next
	return runAll(ctx, tidying)
}

func (a *account) checkCurrent() error {
	switch {
	case a.refused:
		return problem.New("The token of "+a.spec.User+" has stopped working", "It was deleted or has expired since the plan was made. Plan again to replace it.")
	case a.superseded():
		return problem.New("The token of "+a.spec.User+" is not the newest", "Another run has issued one that this state does not hold. Plan again, with a refresh, to replace both.")
	}
	return nil
}

// build is every step that adds something.
func (a *account) build(next *Held) []step {
	return slices.Concat(a.prepare(), a.previousSteps(*next), a.tokenSteps(next))
}

func (a *account) checkRoom() *problem.Problem {
	if len(a.openingMark().String()) <= longestMark {
		return nil
	}
	return problem.At("storages", "The user "+a.spec.User+" would be granted too many paths",
		"They are recorded in its comment, which holds %d characters. Name fewer storages, or change fewer at a time.", longestMark)
}
