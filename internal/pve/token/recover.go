package token

import "time"

// recoverHeld rebuilds what the private state held: Terraform drops that when the provider dies in
// an update or a destroy. The rest of the state names the user, its role and its token, so the
// account is taken for ours unless that token has since been issued to someone else.
func (a *account) recoverHeld() {
	if a.held.Owner != "" || a.held.Token == "" || a.mark == nil {
		return
	}
	token, exists := a.tokens()[a.held.Token]
	reissued := exists && !past(token.Expire) && a.refused
	if reissued || a.mark.Addon != a.spec.Addon || a.mark.Cluster != a.spec.Cluster || a.mark.Role != a.spec.Role {
		return
	}
	a.held.Owner = a.mark.Owner
	for _, name := range a.ownTokens() {
		// A later one is of the run that died, and nobody has its secret.
		if generation(name) < generation(a.held.Token) && generation(name) > generation(a.held.Previous) {
			a.held.Previous, a.held.RotatedAt = name, time.Now().Unix()
		}
	}
}
