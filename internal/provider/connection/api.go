package connection

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/types"
	"golang.org/x/net/http/httpguts"

	"terraform-provider-pve/internal/base/certificate"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/provider/kit"
)

// apiSettings is what the block and the environment say about the Proxmox API.
type apiSettings struct {
	config proxmox.Config
	// unusable is why there can be no client. It is an error only to those who need one.
	unusable error
}

// readAPI fails for values that are malformed, and only notes those that are missing or unknown.
func readAPI(ctx context.Context, m Model, env Environment, readFiles bool) (apiSettings, error) {
	var api apiSettings
	endpoint := first(argument("endpoint", m.Endpoint),
		env.variable("PVE_ENDPOINT"), env.variable("PROXMOX_VE_ENDPOINT"), env.variable("PM_API_URL"))
	credentials, missing := chooseCredentials(m, env)

	var endpointErr, trustErr, headerErr error
	api.config.Endpoints, endpointErr = readEndpoints(endpoint, m.FallbackEndpoints)
	api.config.Trust, trustErr = chooseTrust(m, env).parse(ctx, readFiles)
	api.config.Headers, headerErr = readHeaders(m.Headers)
	err := errors.Join(endpointErr, credentials.apply(&api.config), trustErr, headerErr)

	switch {
	case !kit.FullyKnown(ctx, m.Endpoint, m.FallbackEndpoints, m.APIToken, m.Username, m.Password,
		m.CACertificate, m.TLSFingerprint, m.Insecure, m.Headers):
		api.unusable = ErrUnknown
	case !endpoint.isSet():
		api.unusable = problem.New("The provider has no Proxmox endpoint",
			"Set endpoint in the provider block, or PVE_ENDPOINT, to a URL such as https://pve1.example.com:8006.")
	default:
		api.unusable = missing
	}
	return api, err
}

func readEndpoints(endpoint setting, fallbacks types.List) ([]string, error) {
	settings := []setting{endpoint}
	for i, element := range fallbacks.Elements() {
		settings = append(settings, argument(fmt.Sprintf("fallback_endpoints[%d]", i), element.(types.String)))
	}
	var (
		urls []string
		errs []error
	)
	for _, s := range settings {
		if !s.isKnown() {
			continue
		}
		switch parsed, err := proxmox.ParseEndpoint(s.value); {
		case err != nil && strings.Contains(s.value, "@"):
			errs = append(errs, s.invalidSecret(err))
		case err != nil:
			errs = append(errs, s.invalid(err))
		case !slices.Contains(urls, parsed.APIURL()):
			urls = append(urls, parsed.APIURL())
		}
	}
	return urls, errors.Join(errs...)
}

var reservedHeaders = []string{"authorization", "cookie", "csrfpreventiontoken", "content-type", "content-length", "transfer-encoding"}

func readHeaders(given types.Map) (map[string]string, error) {
	headers := kit.KnownStringMap(given)
	invalid := setting{name: "headers", isArgument: true}.invalidSecret
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		headers[name] = strings.TrimSpace(headers[name])
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return nil, invalid(errors.New("a key is not a header's name, which has no space or colon"))
		case slices.Contains(reservedHeaders, strings.ToLower(name)):
			return nil, invalid(fmt.Errorf("the API itself uses %s; have the proxy read another header", name))
		case !httpguts.ValidHeaderFieldValue(headers[name]):
			return nil, invalid(fmt.Errorf("the value of %s must be one line of text", name))
		}
	}
	return headers, nil
}

func readRegion(m Model, env Environment) (setting, error) {
	region := first(argument("region", m.Region), env.variable("PVE_REGION"))
	if !region.isKnown() {
		return region, nil
	}
	return region, region.invalid(addons.CheckRegion(region.trimmed()))
}

// trustSettings come from one place, so that a stray variable cannot weaken what the block asks for.
type trustSettings struct {
	ca, fingerprint, insecure setting
}

func chooseTrust(m Model, env Environment) trustSettings {
	given := trustSettings{argument("ca_certificate", m.CACertificate), argument("tls_fingerprint", m.TLSFingerprint), boolArgument("insecure", m.Insecure)}
	if given.ca.isSet() || given.fingerprint.isSet() || m.Insecure.ValueBool() || m.Insecure.IsUnknown() {
		return given
	}
	own := trustSettings{env.variable("PVE_CA_CERTIFICATE"), env.variable("PVE_TLS_FINGERPRINT"), given.insecure.or(env.variable("PVE_INSECURE"))}
	if !own.ca.isSet() && !own.fingerprint.isSet() {
		own.insecure = first(own.insecure, env.variable("PROXMOX_VE_INSECURE"), env.variable("PM_TLS_INSECURE"))
	}
	return own
}

func (t trustSettings) parse(ctx context.Context, readFiles bool) (trust proxmox.Trust, err error) {
	if trust.Insecure, err = t.insecure.bool(); err != nil {
		return trust, err
	}
	if check := first(t.fingerprint, t.ca); trust.Insecure && check.isKnown() {
		if check.isArgument {
			return trust, t.insecure.invalid(fmt.Errorf("it turns off the check that %s asks for; remove one of the two", check.name))
		}
		problem.Warn(ctx, problem.New("Proxmox's certificate is not checked", "%s overrides %s. Unset it to have the check.", t.insecure.name, check.name))
		return trust, nil
	}
	if t.fingerprint.isKnown() {
		if trust.Fingerprints, err = proxmox.ParseFingerprints(t.fingerprint.value); err != nil {
			return trust, t.fingerprint.invalid(err)
		}
	}
	isPath := certificate.IsPath(t.ca.value)
	if !t.ca.isKnown() || isPath && !readFiles {
		return trust, nil
	}
	text, err := certificate.Load(t.ca.value)
	if err == nil {
		trust, err = trust.WithCAs(text)
	}
	if isPath {
		return trust, t.ca.invalid(err)
	}
	return trust, t.ca.invalidSecret(err)
}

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
