package k8scluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/cluster/manifests"
	"terraform-provider-pve/internal/provider/kit"
)

func manifestsAttribute() schema.Attribute {
	return kit.Optional.ObjectMap(
		fmt.Sprintf("Manifests by a name of your choice, applied by server-side apply before the wait for the nodes. "+
			"Changing an entry applies it again, and a changed Secret restarts the pods that use it. Removing an entry or an object uninstalls nothing. "+
			"An entry holds at most %d MiB and %d objects. See the [add-ons guide](../guides/addons.md#manifests). Default: none.", manifests.MaxMiB, manifests.MaxObjects),
		kit.Attributes{
			"content": kit.Optional.Sensitive().String("YAML or JSON, of any number of objects. Set this or `url`."),
			"url": kit.Optional.String("An http or https URL. "+
				"The machine that runs Terraform fetches it when the entry is applied, and never for a plan. Set this or `content`.",
				stringvalidator.LengthAtLeast(1), stringvalidator.ExactlyOneOf(kit.Sibling("content")), stringvalidator.AlsoRequires(kit.Sibling("checksum"))),
			"checksum": kit.Optional.String("The checksum of what `url` serves: `sha256:HEX`, the digits alone, or a line of `sha256sum`. Required with `url`.",
				stringvalidator.AlsoRequires(kit.Sibling("url"))),
			"replace": kit.Optional.StringMap("Up to 100 literal texts, each with what replaces it wherever it occurs. One that does not occur is an error. "+
				"The texts appear in plans and errors. Default: none.", mapvalidator.NoNullValues(), mapvalidator.SizeAtMost(100)),
			"omit": kit.Optional.StringSet("Objects to leave out, as `Kind/name`. One that is not there is an error. Default: none.", setvalidator.NoNullValues()),
		}, mapvalidator.NoNullValues())
}

func (m model) manifestNames() []string { return slices.Sorted(maps.Keys(m.Manifests.Elements())) }

// entries returns those of the named entries that are wholly known.
func (m model) entries(ctx context.Context, names []string) []manifests.Entry {
	var entries []manifests.Entry
	elements := m.Manifests.Elements()
	for _, name := range names {
		object, _ := elements[name].(types.Object)
		if object.IsNull() || !kit.FullyKnown(ctx, object) {
			continue
		}
		entries = append(entries, manifests.Entry{
			Name: name, Content: kit.StringField(object, "content"), URL: kit.StringField(object, "url"), Checksum: kit.StringField(object, "checksum"),
			Replace: kit.KnownStringMap(kit.Field[types.Map](object, "replace")), Omit: kit.Strings(kit.Field[types.Set](object, "omit").Elements()),
		})
	}
	return entries
}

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
