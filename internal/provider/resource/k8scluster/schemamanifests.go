package k8scluster

import (
	"context"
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
