package access

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform-provider-pve/internal/proxmox"
)

// TokenLost is the finding that makes the next apply issue a token.
const TokenLost = "the token is deleted or expired, or its secret is not the one in the state"

const tokenPrefix = "k8s-"

func generation(name string) int {
	number, _ := strconv.ParseInt(strings.TrimPrefix(name, tokenPrefix), 10, 32)
	return int(number)
}

// successor returns what is held after a renewal, but for the secret.
func (a *account) successor(renewal Renewal) Held {
	next := a.held
	if renewal == Keep {
		return next
	}
	last := generation(a.held.Token)
	for name := range a.tokens() {
		last = max(last, generation(name))
	}
	next.Token, next.Secret = tokenPrefix+strconv.Itoa(last+1), ""
	// An imported token has no secret in the state, but is in use.
	inUse := a.ownsToken(a.held.Token) && (!a.refused || a.held.Secret == "")
	if inUse {
		next.Previous, next.RotatedAt = a.held.Token, time.Now().Unix()
	} else if renewal == Rotate {
		next.Previous = ""
	}
	return next
}

func (a *account) wantedToken() proxmox.APIToken {
	return proxmox.APIToken{Comment: tokenMark(a.held.Owner), Expire: proxmox.Int(a.spec.Expire), Separated: proxmox.Bool(a.spec.Separated)}
}

// tokenSteps makes next's token, and leaves its secret there, or else repairs it.
func (a *account) tokenSteps(next *Held) []step {
	var grants []step
	if a.spec.Separated {
		grants = a.grantSteps("token", a.spec.TokenID(next.Token))
	}
	if next.Token != a.held.Token {
		return append([]step{{TokenLost, overUser, func(ctx context.Context) (err error) {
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

// previousSteps keeps the previous token as able as the current one, as pods may still use it.
func (a *account) previousSteps(next Held) []step {
	if !a.keepsPrevious(next) || !bool(a.tokens()[next.Previous].Separated) {
		return nil
	}
	return a.grantSteps("token", a.spec.TokenID(next.Previous))
}

// graceEnd is when the previous token must expire at the latest, or 0 for never.
func (a *account) graceEnd(next Held) proxmox.Int {
	end := a.spec.Expire
	if a.spec.Grace != nil {
		if graced := time.Unix(next.RotatedAt, 0).Add(*a.spec.Grace).Unix(); end == 0 || graced < end {
			end = graced
		}
	}
	return proxmox.Int(end)
}

func (a *account) keepsPrevious(next Held) bool {
	return a.ownsToken(next.Previous) && !past(a.tokens()[next.Previous].Expire) && !past(a.graceEnd(next))
}

// retireSteps also returns the subjects that remain. A previous token that has expired by itself
// waits for the next rotation, so that time alone never makes a plan.
func (a *account) retireSteps(next Held) (steps []step, kept []string) {
	kept = []string{a.spec.User}
	for _, name := range a.ownTokens() {
		token, end := a.tokens()[name], a.graceEnd(next)
		switch {
		case name == next.Token, name == next.Previous && past(token.Expire):
		case name != next.Previous || !a.keepsPrevious(next):
			steps = append(steps, a.deleteToken(name))
			continue
		case end != 0 && (token.Expire == 0 || token.Expire > end):
			token.Expire = end
			steps = append(steps, a.updateToken("the previous token would outlive rotation_grace or expires_at", name, token))
		}
		kept = append(kept, a.spec.TokenID(name))
	}
	return steps, kept
}

func (a *account) updateToken(finding, name string, token proxmox.APIToken) step {
	return step{finding, overUser, func(ctx context.Context) error { return a.api.UpdateToken(ctx, a.spec.User, name, token) }}
}

func (a *account) deleteToken(name string) step {
	return step{"the token " + name + " is left over", overUser, func(ctx context.Context) error {
		return a.api.DeleteToken(ctx, a.spec.User, name)
	}}
}

// newestToken is "" when there is none.
func (a *account) newestToken() string {
	return slices.MaxFunc(append(a.ownTokens(), ""), func(x, y string) int { return generation(x) - generation(y) })
}
