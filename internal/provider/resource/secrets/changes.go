package secrets

import (
	"context"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro/pki"
)

var moveSteps = map[string]string{
	pki.Kubeadm: "2. Add it to apiServer.certSANs in the ConfigMap kubeadm-config, and on each control plane make apiserver.crt anew and restart the API server.\n" +
		"3. Put it in the ConfigMaps kubeadm-config, kube-proxy and cluster-info, and in each node's /etc/kubernetes/*.conf; restart the kubelets and kube-proxy.",
	pki.K3s: "2. Add it to tls-san in each server's configuration, and restart k3s there, one at a time.\n" +
		"3. Put it in `server` in each node's configuration, and restart k3s there.",
}

func (m *model) checkMove(held, wanted pki.Bundle) error {
	from, _ := pki.ParseEndpoint(m.EndpointMovedFrom.ValueString())
	if wanted.Endpoint == held.Endpoint || from == held.Endpoint || m.EndpointMovedFrom.IsUnknown() {
		return nil
	}
	return problem.At("endpoint", "The API address of cluster "+held.Cluster+" cannot be moved by an edit",
		"The nodes and the API server's certificate hold %[1]s. Set endpoint back to that, or move the cluster to %[2]s first:\n\n"+
			"1. Make the new address reach the control planes, beside the old one.\n%[3]s\n"+
			"4. Set endpoint_moved_from = %[1]q and apply. The CAs and tokens stay.\n\n"+
			"If no node has booted yet, step 4 is enough. The guide \"Secrets\" has the details.",
		held.Endpoint, wanted.Endpoint, moveSteps[held.Distribution])
}

// warnOfChanges names each given secret that differs from what the nodes hold.
func (m *model) warnOfChanges(ctx context.Context, held, wanted pki.Bundle) {
	warn := func(attribute, verb, detail string) {
		problem.Warn(ctx, problem.At(attribute, "This plan "+verb+" the "+attribute+" of cluster "+held.Cluster,
			"%s To keep the present one, take %s out of the configuration.", detail, attribute))
	}
	const split = "The running nodes keep the present one. Unless you have put the new one on them, "
	for _, a := range wanted.Authorities() {
		switch old := held.Authority(a.Attribute); {
		case field(m.givenCAs()[a.Attribute], "key").IsUnknown():
			warn(a.Attribute, "may REPLACE", "Its key is not known until apply. "+split+"another key locks out new nodes and new credentials.")
		case !a.Pair.Renews(old):
			warn(a.Attribute, "REPLACES", split+"new nodes and new credentials will be locked out.")
		}
	}
	if wanted.ServiceAccountKey != held.ServiceAccountKey {
		warn("service_account_key", "REPLACES", split+"old and new control planes will refuse each other's service account tokens.")
	}
	if wanted.AgentToken != held.AgentToken {
		warn("agent_token", "REPLACES", split+"new workers will not join.")
	}
	switch {
	case wanted.Token == held.Token:
	case held.Distribution == pki.K3s:
		warn("token", "REPLACES", "It encrypts the cluster's keys in the datastore. Unless `k3s token rotate` has set the new one, new servers will not join.")
	case wanted.TokenID() != held.TokenID():
		warn("token", "replaces", "The new token has another id, so the old one stays valid until you run `kubeadm token delete "+held.TokenID()+"`.")
	}
}
