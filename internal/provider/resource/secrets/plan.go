package secrets

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/distro/pki"
	"terraform-provider-pve/internal/provider/kit"
)

// keptKey marks a plan that keeps the secrets. Under -replace the CLI then asks for a second plan,
// without state but with this mark, and shows only its errors. So it can be refused, and not warned of.
const keptKey = "kept"

const lockoutWarning = "The running nodes trust only the present ones: no new kubeconfig will work, no new or rebuilt node will join, " +
	"and the old keys will be gone from the state."

func (r *secretsResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	var plan, state, config *model
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...); resp.Diagnostics.HasError() {
		return
	}
	var err error
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, successorKey, nil)...)
	kept := plan != nil && state != nil && plan.Distribution.Equal(state.Distribution)
	switch {
	case plan == nil:
		resp.Diagnostics.AddWarning("This plan DESTROYS the CAs of cluster "+state.Cluster.ValueString(),
			"Unless the cluster goes too, stop here. "+lockoutWarning+" To rename this resource, use a moved block.")
		return
	case kept:
		err = plan.planKept(ctx, state, req.Config.Raw.IsFullyKnown())
		resp.Diagnostics.Append(resp.Plan.Set(ctx, plan)...)
	case state != nil:
		problem.Warn(ctx, problem.At("distribution", "This plan REPLACES the CAs of cluster "+state.Cluster.ValueString(),
			"Another distribution is another cluster. %s To keep them, set distribution back to %s.", lockoutWarning, state.Distribution))
	case kit.LoadPrivate[bool](ctx, req.Private, keptKey, &resp.Diagnostics):
		err = problem.New("This plan would REPLACE the CAs of cluster "+plan.Cluster.ValueString(),
			"%s Client certificates renew by themselves, and token_rotation rotates the token: neither needs a replacement. "+
				"To start a new cluster, destroy this one first. If it has no VMs, `tofu taint` (or `terraform taint`) this resource and plan without -replace.", lockoutWarning)
	default:
		if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); resp.Diagnostics.HasError() {
			return
		}
		kit.SavePrivate(ctx, resp.Private, successorKey, config.affectedNodes(), &resp.Diagnostics)
		if _, err = plan.wanted(ctx, pki.Bundle{}, nil); err == nil {
			err = r.Connections.HoldBack(ctx, r.checkNotRunning(ctx, config.affectedNodes()))
		}
	}
	kit.SavePrivate(ctx, resp.Private, keptKey, kept, &resp.Diagnostics)
	resp.Diagnostics.Append(kit.Diagnose("Cannot plan the secrets", err)...)
}

// planKept plans all that stays or follows from the configuration, so that nodes see no unknown value without need.
func (m *model) planKept(ctx context.Context, prior *model, known bool) error {
	held, err := all.ParseBundle(prior.Bundle.ValueString())
	if err != nil {
		return err
	}
	wanted, err := m.wanted(ctx, held, prior)
	if err == nil {
		err = m.checkMove(held, wanted)
	}
	if err != nil {
		return err
	}
	m.warnOfChanges(ctx, held, wanted)
	wanted.WarnOfExpiry(ctx, time.Now())
	switch {
	case !known:
		return nil
	case wanted == held:
		m.Bundle, m.JoinManifest, m.CACertificate, m.CAExpiresAt = prior.Bundle, prior.JoinManifest, prior.CACertificate, prior.CAExpiresAt
	default:
		m.setBundle(wanted)
	}
	m.keepClients(prior, held, wanted)
	return nil
}

func (m *model) keepClients(prior *model, held, wanted pki.Bundle) {
	if held.SameClients(wanted) && m.Days.Equal(prior.Days) {
		m.Kubeconfig, m.Etcd, m.ClientExpiresAt = prior.Kubeconfig, prior.Etcd, prior.ClientExpiresAt
		return
	}
	// If only a file has changed, the framework has seen no edit and left them as they were.
	m.Kubeconfig, m.Etcd, m.ClientExpiresAt = types.StringUnknown(), types.ObjectUnknown(etcdTypes), types.StringUnknown()
}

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

// successorKey holds the affectedNodes of the new secrets. Terraform hands what the plan of a create has
// saved to the Delete of a replacement, which would otherwise erase the CAs before Create refuses.
const successorKey = "successor"

// affectedNodes says whose VMs would not trust new CAs. It is zero when the CA is not new.
type affectedNodes struct {
	Cluster   string   `json:"cluster,omitempty"`
	NodeNames []string `json:"node_names,omitempty"`
}

// affectedNodes is for a configuration, which alone has the write-only names.
func (m *model) affectedNodes() affectedNodes {
	if !m.CA.IsNull() || m.NodeNames.IsUnknown() {
		return affectedNodes{}
	}
	return affectedNodes{m.Cluster.ValueString(), kit.Strings(m.NodeNames.Elements())}
}

const namesListed = 3

// checkNotRunning refuses new CAs for a cluster that has VMs. Without Proxmox settings it cannot tell.
func (r *secretsResource) checkNotRunning(ctx context.Context, s affectedNodes) error {
	nodes, _ := r.Connections.Nodes()
	if nodes == nil || s.Cluster == "" {
		return nil
	}
	vms, err := nodes.Members.Existing(ctx, s.Cluster, s.NodeNames)
	if err != nil {
		return problem.Refuse("", "Cannot tell whether cluster "+s.Cluster+" exists already", "New CAs would lock its nodes out, so Proxmox has to answer first: %w", err)
	}
	if len(vms) == 0 {
		return nil
	}
	if len(vms) > namesListed {
		vms = append(vms[:namesListed], "and others")
	}
	return problem.Refuse("", "New CAs would lock out the running cluster "+s.Cluster,
		"Proxmox has its nodes: %s. They trust only the CAs that they were made with.\n\n"+
			"- If pve_k8s_secrets is tainted, run `tofu untaint` (or `terraform untaint`) on it. The module's is module.NAME.pve_k8s_secrets.this[0].\n"+
			"- If you renamed the module block or the resource, add a moved block from the old address to the new one.\n"+
			"- If distribution was changed, set it back.\n"+
			"- If the secrets have left the state, restore the state. With a copy of their bundle, save it in a file and import that file's path.\n"+
			"- If a VM was given up with its dead host, run with "+drain.ForceRemovalVariable+" set to its name.\n"+
			"- For a new cluster, choose another name, or destroy the old one first: by hand if its state is lost, and with -refresh=false outside the module.",
		strings.Join(vms, ", "))
}
