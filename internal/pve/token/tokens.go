package token

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform-provider-pve/internal/client/proxmox"
)

// TokenLost is the drift that makes the next apply issue a token.
const TokenLost = "the token is deleted or expired, or its secret is not the one in the state"

const tokenPrefix = "k8s-"

// generation is the number in a token's name, which each renewal raises.
func generation(name string) int {
	number, _ := strconv.ParseInt(strings.TrimPrefix(name, tokenPrefix), 10, 32)
	return int(number)
}

func byGeneration(a, b string) int { return generation(a) - generation(b) }

// nextRecord returns the record after a renewal, without the secret.
func (c *comparison) nextRecord(renewal Renewal) Record {
	next := c.record
	if renewal == Keep {
		return next
	}
	last := generation(c.record.Token)
	for name := range c.tokens() {
		last = max(last, generation(name))
	}
	next.Token, next.Secret = tokenPrefix+strconv.Itoa(last+1), ""
	// An imported token has no secret in the state, but is in use.
	replaced := slices.DeleteFunc(c.otherTokens(next), func(name string) bool {
		lost := name == c.record.Token && c.tokenRejected && c.record.Secret != ""
		return lost || !c.isValid(name) || c.neverHandedOut(name) || generation(name) < generation(c.record.Token)
	})
	if len(replaced) > 0 {
		next.Previous, next.RotatedAt = replaced[0], 0
	} else if renewal == Rotate {
		next.Previous = ""
	}
	return next
}

func (c *comparison) wantedToken() proxmox.APIToken {
	return proxmox.APIToken{Comment: tokenMark(c.record.Owner), Expire: proxmox.Int(c.spec.Expire), Separated: proxmox.Bool(c.spec.Separated)}
}

// tokenSteps makes next's token, and leaves its secret there, or else repairs it.
func (a *account) tokenSteps(next *Record) []step {
	var grants []step
	if paths := a.paths(); a.spec.Separated {
		if next.Token != a.record.Token {
			paths = a.keptPaths()
		}
		grants = a.grantSteps("token", a.spec.TokenID(next.Token), paths)
	}
	if next.Token != a.record.Token {
		return append([]step{{TokenLost, toChangeUser, func(ctx context.Context) (err error) {
			a.attempted = append(a.attempted, next.Token)
			next.Secret, err = a.api.CreateToken(ctx, a.spec.User, next.Token, a.wantedToken())
			return err
		}}}, grants...)
	}
	if a.tokens()[next.Token] == a.wantedToken() {
		return grants
	}
	// Separation comes after the grants, or the token would see nothing in between.
	return append(grants, a.updateToken("the token's expiry, privilege separation or comment differs", next.Token, a.wantedToken()))
}

// previousSteps gives the earlier tokens the same ACLs as the current one, since pods may still use them.
func (a *account) previousSteps(next Record) (steps []step) {
	for _, name := range a.otherTokens(next) {
		if a.isValid(name) && !a.neverHandedOut(name) && bool(a.tokens()[name].Separated) {
			steps = append(steps, a.grantSteps("token", a.spec.TokenID(name), a.paths())...)
		}
	}
	return steps
}

func (a *account) updateToken(drift, name string, token proxmox.APIToken) step {
	return step{drift, toChangeUser, func(ctx context.Context) error { return a.api.UpdateToken(ctx, a.spec.User, name, token) }}
}

func (a *account) deleteToken(name string) step {
	return step{"the token " + name + " is left over", toChangeUser, func(ctx context.Context) error {
		return a.api.DeleteToken(ctx, a.spec.User, name)
	}}
}

// TokenSuperseded is the drift of a state that is older than the account. The add-on may be using
// the newer token, whose secret this state lacks, so the next apply issues one more.
const TokenSuperseded = "Proxmox has a newer token than the state"

// Retire revokes the earlier tokens, or starts their grace. Call it only when the add-on is known to
// run with the recorded one: nothing else in this package shortens the life of a token that may be in use.
func Retire(ctx context.Context, api *proxmox.Client, spec Spec, record Record) (Record, error) {
	writing.Lock()
	defer writing.Unlock()
	if record.RotatedAt == 0 {
		record.RotatedAt = time.Now().Unix()
	}
	a := newAccount(api, spec, record)
	return record, retryIfReplyLost(func() error {
		if err := a.observe(ctx); err != nil {
			return err
		}
		if err := a.checkCurrent(); err != nil {
			return err
		}
		return runAll(ctx, a.retireSteps(record))
	})
}

func (c *comparison) isValid(name string) bool {
	return c.ownsToken(name) && !expired(c.tokens()[name].Expire)
}

// otherTokens returns our tokens other than next's, oldest first.
func (c *comparison) otherTokens(next Record) []string {
	others := without(c.ownTokens(), []string{next.Token})
	slices.SortFunc(others, byGeneration)
	return others
}

func (c *comparison) superseded() bool {
	return slices.ContainsFunc(c.ownTokens(), func(name string) bool { return c.isValid(name) && generation(name) > generation(c.record.Token) })
}

// neverHandedOut reports whether no state has ever held the token's secret.
func (c *comparison) neverHandedOut(name string) bool {
	return c.creating || slices.Contains(c.attempted, name)
}

// graceEnd is when the previous token must expire at the latest, or 0 for never.
func (c *comparison) graceEnd(next Record) proxmox.Int {
	if c.spec.Grace == nil {
		return 0
	}
	start := time.Now()
	if next.RotatedAt != 0 {
		start = time.Unix(next.RotatedAt, 0)
	}
	return proxmox.Int(start.Add(*c.spec.Grace).Unix())
}

// retireSteps ends the tokens that still work, and that the add-on may therefore be using.
func (a *account) retireSteps(next Record) (steps []step) {
	for _, name := range a.otherTokens(next) {
		switch end := a.graceEnd(next); {
		case !a.isValid(name), a.neverHandedOut(name):
		case name != next.Previous, expired(end):
			steps = append(steps, a.deleteToken(name))
		default:
			steps = append(steps, a.limitExpirySteps("the token "+name+" would outlive rotation_grace", name, end)...)
		}
	}
	return steps
}

// unusedTokenSteps deletes the tokens that nobody can be using, and returns the subjects that remain. One
// whose grace has run out waits for the next rotation, so that time alone never makes a plan.
func (a *account) unusedTokenSteps(next Record) (steps []step, kept []string) {
	kept = []string{a.spec.User, a.spec.TokenID(next.Token)}
	for _, name := range a.otherTokens(next) {
		if a.neverHandedOut(name) || !a.isValid(name) && name != next.Previous {
			steps = append(steps, a.deleteToken(name))
			continue
		}
		kept = append(kept, a.spec.TokenID(name))
		steps = append(steps, a.limitExpirySteps("the token "+name+" would outlive expires_at", name, proxmox.Int(a.spec.Expire))...)
	}
	return steps, kept
}

func (a *account) limitExpirySteps(drift, name string, end proxmox.Int) []step {
	token := a.tokens()[name]
	if end == 0 || token.Expire != 0 && token.Expire <= end {
		return nil
	}
	token.Expire = end
	return []step{a.updateToken(drift, name, token)}
}
