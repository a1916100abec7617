package k8scluster

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/cluster/manifests"
	"terraform-provider-pve/internal/provider/kit"
)

const inventoryKey = "manifests.v1"

// loadInventory returns an empty inventory in place of one that it cannot read, so that all is applied again.
func loadInventory(ctx context.Context, state kit.PrivateState) manifests.Inventory {
	var inventory manifests.Inventory
	if text, _ := state.GetKey(ctx, inventoryKey); json.Unmarshal(text, &inventory) != nil || inventory == nil {
		return manifests.Inventory{}
	}
	return inventory
}

// drift is null when nothing has drifted, so that a state without the attribute shows no change.
func (r *clusterResource) drift(ctx context.Context, m model, inventory manifests.Inventory) types.Map {
	var found map[string]string
	if client, err := r.client(ctx, m); err == nil {
		found = inventory.Drift(ctx, client, m.manifestNames())
	}
	if len(found) == 0 {
		return types.MapNull(types.StringType)
	}
	return kit.StringMap(found)
}

// applyManifests applies the entries that differ from prior or have drifted, and no others: a
// rotated token must not depend on a download.
func (r *clusterResource) applyManifests(ctx context.Context, m, prior model, inventory manifests.Inventory, recordedUID string) error {
	wanted, had, drift := m.Manifests.Elements(), prior.Manifests.Elements(), prior.Drift.Elements()
	maps.DeleteFunc(inventory, func(name string, _ []manifests.Ref) bool { return wanted[name] == nil })
	if len(had) > 0 && !m.Kubernetes.Equal(prior.Kubernetes) { // It may be another cluster.
		maps.Copy(drift, r.drift(ctx, m, inventory).Elements())
	}
	names := slices.DeleteFunc(m.manifestNames(), func(name string) bool {
		_, finished := inventory[name]
		return finished && drift[name] == nil && wanted[name].Equal(had[name])
	})
	if len(names) == 0 {
		return nil
	}
	set, err := manifests.Load(ctx, m.entries(ctx, names), inventory)
	if err != nil {
		return err
	}
	if m.IfRunning.ValueBool() {
		switch client, hasVMs := r.runningClient(ctx, m); {
		case client != nil:
			return set.Apply(ctx, client, inventory)
		case hasVMs && len(had) > 0: // This edit may be what a node waits for, so the next apply tries again.
			maps.DeleteFunc(inventory, func(name string, _ []manifests.Ref) bool { return slices.Contains(names, name) })
		default:
			set.RecordIn(inventory)
		}
		return nil
	}
	client, err := r.readyClient(ctx, m)
	if err == nil {
		err = r.checkOwnCluster(ctx, client, m, prior, recordedUID)
	}
	if err != nil {
		return err
	}
	return set.Apply(ctx, client, inventory)
}
