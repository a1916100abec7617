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
