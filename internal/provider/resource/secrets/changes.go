package secrets

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro/pki"
)

func (m *model) checkMove(held, wanted pki.Bundle) error {
	from, _ := pki.ParseEndpoint(m.EndpointMovedFrom.ValueString())
	if wanted.Endpoint == held.Endpoint || from == held.Endpoint || m.EndpointMovedFrom.IsUnknown() {
		return nil
	}
	steps := slices.Concat(
		[]string{"Make the new address reach the control planes, beside the old one."},
		secretsOf(held).EndpointMoveSteps,
		[]string{fmt.Sprintf("Set endpoint_moved_from = %q and apply. The CAs and tokens stay.", held.Endpoint)})
	for i, step := range steps {
		steps[i] = fmt.Sprintf("%d. %s", i+1, step)
	}
	return problem.At("endpoint", "The API address of cluster "+held.Cluster+" cannot be moved by an edit",
		"The nodes and the API server's certificate hold %s. Set endpoint back to that, or move the cluster to %s first:\n\n%s\n\n"+
			"If no node has booted yet, step %d is enough. The guide \"Secrets\" has the details.",
		held.Endpoint, wanted.Endpoint, strings.Join(steps, "\n"), len(steps))
}

// warnOfChanges names each given secret that differs from what the nodes hold.
func (m *model) warnOfChanges(ctx context.Context, held, wanted pki.Bundle) {
	warn := func(attribute, verb, detail string) {
		problem.Warn(ctx, problem.At(attribute, "This plan "+verb+" the "+attribute+" of cluster "+held.Cluster,
			"%s To keep the present one, take %s out of the configuration.", detail, attribute))
	}
	const nodesKeepIt = "The running nodes keep the present one. Unless you have put the new one on them, "
	for _, a := range wanted.Authorities() {
		switch old := held.Authority(a.Attribute); {
		case field(m.givenCAs()[a.Attribute], "key").IsUnknown():
			warn(a.Attribute, "may REPLACE", "Its key is not known until apply. "+nodesKeepIt+"another key locks out new nodes and new credentials.")
		case !a.Pair.Renews(old):
			warn(a.Attribute, "REPLACES", nodesKeepIt+"new nodes and new credentials will be locked out.")
		}
	}
	if wanted.ServiceAccountKey != held.ServiceAccountKey {
		warn("service_account_key", "REPLACES", nodesKeepIt+"old and new control planes will refuse each other's service account tokens.")
	}
	if wanted.AgentToken != held.AgentToken {
		warn("agent_token", "REPLACES", nodesKeepIt+"new workers will not join.")
	}
	if wanted.Token == held.Token {
		return
	}
	if warning, locksOut := secretsOf(held).TokenWarning(held.Token, wanted.Token); locksOut {
		warn("token", "REPLACES", warning)
	} else if warning != "" {
		warn("token", "replaces", warning)
	}
}
