package token

import (
	"context"
	"slices"
	"time"

	"terraform-provider-pve/internal/client/proxmox"
)

// TokenSuperseded is the finding of a state that is older than the account. The add-on may be using
// the newer token, whose secret this state lacks, so the next apply issues one more.
const TokenSuperseded = "Proxmox has a newer token than the state"

// Retire revokes the earlier tokens, or starts their grace. Call it only when the add-on is known to
// run with the held one: nothing else in this package shortens the life of a token that may be in use.
func Retire(ctx context.Context, api *proxmox.Client, spec Spec, held Held) (Held, error) {
	writing.Lock()
	defer writing.Unlock()
	if held.RotatedAt == 0 {
		held.RotatedAt = time.Now().Unix()
	}
	a := &account{api: api, spec: spec, held: held}
	return held, untilAnswered(func() error {
		if err := a.observe(ctx); err != nil {
			return err
		}
		if err := a.checkCurrent(); err != nil {
			return err
		}
		return runAll(ctx, a.retireSteps(held))
	})
}

func (a *account) live(name string) bool { return a.ownsToken(name) && !past(a.tokens()[name].Expire) }

// otherTokens are ours but for next's own, oldest first.
func (a *account) otherTokens(next Held) []string {
	others := without(a.ownTokens(), []string{next.Token})
	slices.SortFunc(others, func(x, y string) int { return generation(x) - generation(y) })
	return others
}

func (a *account) superseded() bool {
	return slices.ContainsFunc(a.ownTokens(), func(name string) bool { return a.live(name) && generation(name) > generation(a.held.Token) })
}

// unissued tells a token whose secret no state has ever held.
func (a *account) unissued(name string) bool { return a.creating || slices.Contains(a.attempted, name) }

// graceEnd is when the previous token must expire at the latest, or 0 for never.
func (a *account) graceEnd(next Held) proxmox.Int {
	if a.spec.Grace == nil {
		return 0
	}
	start := time.Now()
	if next.RotatedAt != 0 {
		start = time.Unix(next.RotatedAt, 0)
	}
	return proxmox.Int(start.Add(*a.spec.Grace).Unix())
}

// retireSteps ends the tokens that still work, and that the add-on may therefore be using.
func (a *account) retireSteps(next Held) (steps []step) {
	for _, name := range a.otherTokens(next) {
		switch end := a.graceEnd(next); {
		case !a.live(name), a.unissued(name):
		case name != next.Previous, past(end):
			steps = append(steps, a.deleteToken(name))
		default:
			steps = append(steps, a.limitSteps("the token "+name+" would outlive rotation_grace", name, end)...)
		}
	}
	return steps
}

// sweepSteps deletes the tokens that nobody can be using, and returns the subjects that remain. One
// whose grace has run out waits for the next rotation, so that time alone never makes a plan.
func (a *account) sweepSteps(next Held) (steps []step, kept []string) {
	kept = []string{a.spec.User, a.spec.TokenID(next.Token)}
	for _, name := range a.otherTokens(next) {
		if a.unissued(name) || !a.live(name) && name != next.Previous {
			steps = append(steps, a.deleteToken(name))
			continue
		}
		kept = append(kept, a.spec.TokenID(name))
		steps = append(steps, a.limitSteps("the token "+name+" would outlive expires_at", name, proxmox.Int(a.spec.Expire))...)
	}
	return steps, kept
}

func (a *account) limitSteps(finding, name string, end proxmox.Int) []step {
	token := a.tokens()[name]
	if end == 0 || token.Expire != 0 && token.Expire <= end {
		return nil
	}
	token.Expire = end
	return []step{a.updateToken(finding, name, token)}
}
