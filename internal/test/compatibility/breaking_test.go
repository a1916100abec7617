package compatibility

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/provider"
)

// upgraders lists, by a resource's or an identity's path, the earlier versions that can be opened.
type upgraders map[string][]int64

func currentUpgraders(ctx context.Context) upgraders {
	all := upgraders{}
	for _, create := range provider.New("test")().Resources(ctx) {
		var meta resource.MetadataResponse
		r := create()
		r.Metadata(ctx, resource.MetadataRequest{ProviderTypeName: "pve"}, &meta)
		if r, ok := r.(resource.ResourceWithUpgradeState); ok {
			all["resource."+meta.TypeName] = slices.Collect(maps.Keys(r.UpgradeState(ctx)))
		}
		if r, ok := r.(resource.ResourceWithUpgradeIdentity); ok {
			all["identity."+meta.TypeName] = slices.Collect(maps.Keys(r.UpgradeIdentity(ctx)))
		}
	}
	return all
}

// breakingChanges says what would fail now that worked in the release.
func breakingChanges(released, current surface, upgrades upgraders) []string {
	var found []string
	for path, was := range released {
		if now, kept := current[path]; !kept {
			found = append(found, path+" was removed")
		} else if how := breakage(was, now, upgrades[path]); how != "" {
			found = append(found, path+" "+how)
		}
	}
	for path, now := range current {
		_, existed := released[path]
		// Nobody has written a parent that is new itself.
		_, parentExisted := released[path[:strings.LastIndex(path, ".")]]
		if now.Required && !existed && parentExisted {
			found = append(found, path+" is new and required")
		}
	}
	slices.Sort(found)
	return found
}

func breakage(was, now entry, upgradesFrom []int64) string {
	switch {
	case now.Type != was.Type:
		return fmt.Sprintf("changed from %s to %s", was.Type, now.Type)
	case now.Required && !was.Required:
		return "became required"
	case (was.Required || was.Optional) && !now.Required && !now.Optional:
		return "can no longer be set"
	case was.Computed && !now.Computed:
		return "is no longer computed"
	case now.Sensitive && !was.Sensitive:
		return "became sensitive, which fails outputs that hold it"
	case was.Sensitive && !now.Sensitive:
		return "is no longer sensitive"
	case now.WriteOnly != was.WriteOnly:
		return "changed whether it is stored"
	case now.Version < was.Version, now.Version > was.Version && !slices.Contains(upgradesFrom, was.Version):
		return fmt.Sprintf("went from version %d to %d without an upgrader", was.Version, now.Version)
	}
	return ""
}

// alwaysRefused are the keys that 0.1.0 declared only to refuse them, so that no configuration which worked has one.
var alwaysRefused = regexp.MustCompile(`^variable\.cluster\.(` +
	`(control_plane|worker_pools)\.(cpus|memory|memory_mb|disk_gb|disk_size)|(worker_pools\.)?image\.sha256|node_overrides\.remove|rollout\.restart|` +
	`network\.(vlan_id|dns_servers|external\.vlan_id)|firewall\.(rules\.source|preset|kubernetes_api|talos_api|etcd|http|https))$`)

func TestNothingThatWasReleasedIsBroken(t *testing.T) {
	t.Parallel()
	current := currentSurface(t)
	eachRelease(t, func(t *testing.T, r release) {
		var released surface
		r.decode(t, schemaFile, &released)
		maps.DeleteFunc(released, func(path string, _ entry) bool { return alwaysRefused.MatchString(path) })
		for _, change := range breakingChanges(released, current, currentUpgraders(t.Context())) {
			t.Error(change)
		}
	})
}
