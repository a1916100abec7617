package nodecleanup

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-log/tflog"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/provider/kit"
)

const (
	identityKey = "identity"
	// Create, refresh and plan can do without the Node, and the cluster may not be up yet.
	readTimeout = 5 * time.Second
)

// identity is the machine that had the Node's name when we first saw it. Without vm_uuid it is all
// that tells the node from a successor of the same name, so a refresh never overwrites it.
type identity struct {
	UUID string `json:"system_uuid,omitempty"`
	UID  string `json:"node_uid,omitempty"`
}

func (i identity) node(name string) kubenode.Identity {
	return kubenode.Identity{Name: name, UUID: i.UUID, UID: i.UID}
}

// recorded falls back on the attributes, since the CLI drops private state when a provider dies in an update.
func (m model) recorded(ctx context.Context, state kit.PrivateState, diags *diag.Diagnostics) identity {
	return cmp.Or(kit.LoadPrivate[identity](ctx, state, identityKey, diags), identity{UUID: m.SystemUUID.ValueString(), UID: m.NodeUID.ValueString()})
}

// observed is m with the identity that is recorded after a look at the Node.
func (r *cleanupResource) observed(ctx context.Context, m model, state kit.PrivateState, diags *diag.Diagnostics) model {
	diags.Append(r.observe(ctx, m, state)...)
	recorded := m.recorded(ctx, state, diags)
	m.SystemUUID, m.NodeUID = kit.StringOrNull(recorded.UUID), kit.StringOrNull(recorded.UID)
	return m
}

// observe records the Node's identity when it is first seen, and warns once the name is another machine's.
func (r *cleanupResource) observe(ctx context.Context, m model, state kit.PrivateState) (diags diag.Diagnostics) {
	if m.hasVM() {
		r.recordCluster(ctx, m, identity{UUID: m.VMUUID.ValueString()}, state, &diags)
		return diags
	}
	recorded := m.recorded(ctx, state, &diags)
	found := r.tryGetNode(ctx, m)
	if found != nil {
		r.recordCluster(ctx, m, cmp.Or(recorded, identityOf(found)), state, &diags)
	}
	switch {
	case found == nil || diags.HasError():
	case recorded != identity{} && !recorded.node(m.name()).Is(found):
		diags.AddWarning("Node "+m.name()+" is now another machine", fmt.Sprintf(
			"It reports system UUID %q, and had %q when this cleanup first saw it, so destroying the cleanup will leave it alone. "+
				"To follow the new machine, apply with -replace on this resource, which drains nothing now, or set vm_id and vm_uuid.",
			found.Status.NodeInfo.SystemUUID, recorded.UUID))
	case recorded.UUID == "":
		kit.SavePrivate(ctx, state, identityKey, identityOf(found), &diags)
	}
	return diags
}

// tryGetNode returns nil when the Node cannot be seen, for whatever reason.
func (r *cleanupResource) tryGetNode(ctx context.Context, m model) *corev1.Node {
	client, err := r.Connections.Kubernetes(ctx, m.Kubernetes)
	if client == nil || err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	found, err := client.CoreV1().Nodes().Get(ctx, m.name(), metav1.GetOptions{})
	if err != nil {
		tflog.Debug(tflog.SetField(ctx, "node", m.name()), "The Node cannot be seen: "+err.Error())
		return nil
	}
	return found
}

// recordedOrCurrent covers a Node that was never seen before. Some releases of Terraform do not pass on
// what the refresh before a destroy has recorded.
func (r *cleanupResource) recordedOrCurrent(ctx context.Context, m model, recorded identity) identity {
	if m.hasVM() || recorded != (identity{}) {
		return recorded
	}
	if found := r.tryGetNode(ctx, m); found != nil {
		return identityOf(found)
	}
	return recorded
}

func identityOf(node *corev1.Node) identity {
	return identity{UUID: node.Status.NodeInfo.SystemUUID, UID: string(node.UID)}
}

// clusterKey holds kubenode.ClusterUID of the cluster in which the machine's Node was first seen.
const clusterKey = "cluster_uid"

func (r *cleanupResource) recordCluster(ctx context.Context, m model, machine identity, state kit.PrivateState, diags *diag.Diagnostics) {
	if kit.LoadPrivate[string](ctx, state, clusterKey, diags) != "" {
		return
	}
	if found := r.tryGetNode(ctx, m); found != nil && machine.node(m.name()).Is(found) {
		client, _ := r.Connections.Kubernetes(ctx, m.Kubernetes) // It has just answered.
		kit.SavePrivate(ctx, state, clusterKey, kubenode.ClusterUID(ctx, client), diags)
	}
}

// checkCluster keeps a Node from passing for gone because another cluster does not have it.
func (m model) checkCluster(ctx context.Context, c rollout.Cluster, machine kubenode.Identity, recordedUID string) error {
	if recordedUID == "" {
		return nil
	}
	if uid := kubenode.ClusterUID(ctx, c.Client); uid == "" || uid == recordedUID {
		return nil
	}
	if nodes, _ := c.TryListNodes(ctx); machine.IsAmong(nodes) {
		return nil
	}
	return problem.At("kubernetes", "The kubeconfig of "+m.name()+" is another cluster's",
		"The cluster at %s is not the one that had this Node: its namespace kube-system has another UID. Nothing was changed there. "+
			"Point the kubeconfig at the right cluster. If that is gone for good, run again with %s=%s.",
		c.Client.Server(), drain.ForceRemovalVariable, m.name()).WithCause(kubenode.ErrOtherCluster)
}
