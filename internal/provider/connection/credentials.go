package connection

import (
	"errors"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// credentials are a token, or a user and a password, all from one family of settings.
type credentials struct {
	token, username, password setting
}

// chooseCredentials returns the first whole set. Failing that, missing says what to add.
func chooseCredentials(m Model, env Environment) (chosen credentials, missing error) {
	given := credentials{argument("api_token", m.APIToken), argument("username", m.Username), argument("password", m.Password)}
	if given.token.isSet() {
		return given, nil
	}
	// A PVE_* variable stands for its argument, so a user in the block may have a password outside it.
	own := credentials{username: given.username.or(env.variable("PVE_USERNAME")), password: given.password.or(env.variable("PVE_PASSWORD"))}
	if given.username.isSet() || given.password.isSet() {
		return own, own.missingHalf()
	}
	own.token = env.variable("PVE_API_TOKEN")
	telmateToken, tokenHalf := telmateToken(env)
	for _, family := range []credentials{
		own,
		{env.variable("PROXMOX_VE_API_TOKEN"), env.variable("PROXMOX_VE_USERNAME"), env.variable("PROXMOX_VE_PASSWORD")},
		{telmateToken, env.variable("PM_USER"), env.variable("PM_PASS")},
	} {
		switch {
		case family.token.isSet():
			return credentials{token: family.token}, nil
		case family.username.isSet() && family.password.isSet():
			return family, nil
		case missing == nil:
			missing = family.missingHalf()
		}
	}
	if missing = errors.Join(missing, tokenHalf); missing != nil {
		return credentials{}, missing
	}
	return credentials{}, problem.New("The provider has no Proxmox credentials",
		"Set api_token in the provider block, or PVE_API_TOKEN, to user@realm!name=secret. A username and a password work too.")
}

func (c credentials) missingHalf() error { return missingHalf(c.username, c.password) }

func missingHalf(a, b setting) error {
	if a.isSet() == b.isSet() {
		return nil
	}
	if b.isSet() {
		a, b = b, a
	}
	also := ""
	if a.isArgument {
		also = " or the argument " + strings.ToLower(strings.TrimPrefix(b.name, "PVE_"))
	}
	return problem.New("The Proxmox credentials are incomplete",
		"Found %s but not its other half. Set %s%s, or use an API token in api_token.", a, b.name, also)
}

// telmateToken joins the id and the secret. Either variable sometimes holds the whole token.
func telmateToken(env Environment) (token setting, missing error) {
	id := env.variable("PM_API_TOKEN_ID")
	secret := env.variable("PM_API_TOKEN_SECRET")
	if other := env.variable("PM_API_TOKEN"); other.isSet() {
		secret = secret.or(other)
	}
	for _, half := range []setting{id, secret} {
		if _, afterUser, _ := strings.Cut(half.value, "!"); strings.Contains(afterUser, "=") {
			return half, nil
		}
	}
	if !id.isSet() || !secret.isSet() {
		return setting{}, missingHalf(id, secret)
	}
	return setting{value: id.trimmed() + "=" + secret.trimmed(), name: id.name + " with " + secret.name}, nil
}

func (c credentials) apply(cfg *proxmox.Config) (err error) {
	switch {
	case c.token.isKnown() && c.password.isKnown():
		return problem.New("The provider has two kinds of credentials", "Set either api_token, or username and password.")
	case c.token.isKnown():
		cfg.CredentialSource = c.token.String()
		cfg.Token, err = proxmox.ParseToken(c.token.value)
		return c.token.invalidSecret(err)
	case c.username.isKnown():
		cfg.CredentialSource = c.username.String() + " and " + c.password.String()
		cfg.Password = c.password.password()
		cfg.Username, err = proxmox.ParseUsername(c.username.value)
		return c.username.invalidSecret(err)
	}
	return nil
}
