package token

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
	"terraform-provider-pve/internal/pve/token"
)

// Narrower than Proxmox's rule: a comma would split the id in an ACL call, and a ! make it a token's.
var validUser = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._+@-]*@[A-Za-z][A-Za-z0-9._-]+$`)

const (
	userRule     = "must be a name of letters, digits, '.', '-' and '_' with its realm, such as ccm@pve"
	longestName  = 64
	mostStorages = 64
)

func matches(pattern, rule string) []validator.String {
	return []validator.String{stringvalidator.LengthAtMost(253), kit.Matching(pattern, rule)}
}

func (r *tokenResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	const rest = " It makes its own role, user, token and ACLs, logs in to check them, and repairs what is changed by hand. " +
		"A user or role that it did not make is never taken over. The secret is kept in the state."
	resp.Schema = schema.Schema{
		MarkdownDescription: "An API token for the Proxmox cloud controller manager, with its configuration." + rest,
		Attributes:          inputs(r.addon),
	}
	maps.Copy(resp.Schema.Attributes, outputs())
	if r.addon == token.CSI {
		resp.Schema.MarkdownDescription = "An API token for the Proxmox CSI driver, with its configuration and StorageClasses." + rest
		maps.Copy(resp.Schema.Attributes, csiAttributes())
	}
}

func inputs(addon token.Addon) kit.Attributes {
	name := strings.ReplaceAll("`k8s-ADDON-CLUSTER", "ADDON", string(addon))
	kubernetes := kubeattr.Attribute()
	kubernetes.MarkdownDescription = "How to reach the add-on's cluster. If `pve_k8s_cluster` applied the add-on's Secret there, a new token is written to it " +
		"and the add-on restarted before an earlier token is revoked. Defaults to the provider's `kubernetes`."
	return kit.Attributes{
		"cluster": kit.StringThatReplaces("The Kubernetes cluster's name, which names the user and the role. Changing it replaces them and the token.",
			matches(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`, "must be at most 63 letters, digits, '.', '-' and '_', with a letter or digit first")...),
		"pool": kit.Optional.String("The pool that holds every node's VM. The token then sees no other VM. Defaults to all VMs. "+
			"Setting it takes effect at once on the secret in use, so move the VMs first. An earlier pool stays granted while it holds nodes.",
			matches(`^[\w-][\w.-]*(/[\w-][\w.-]*){0,2}$`, "must be a pool's name: letters, digits, '.', '-' and '_', in at most three levels such as k8s/prod")...),
		"user_id": kit.OptionalComputed.String("The user to make, with its realm. Defaults to "+name+"@pve`. Changing it replaces the user, the role and the token.",
			stringvalidator.LengthAtMost(longestName), stringvalidator.RegexMatches(validUser, userRule)),
		"role_id": kit.OptionalComputed.String("The role to make. Defaults to "+name+"`. Changing it replaces the user, the role and the token.",
			matches(`^[\w-][\w.-]*$`, "must be letters, digits, '.', '-' and '_'")...),
		"privilege_separation": kit.BoolWithDefault(true, "Gives the token ACLs of its own, so that it gains nothing that its user is granted later. "+
			"Defaults to `true`. Changes in place."),
		"extra_privileges": kit.Optional.StringSet("Privileges to add to the role, such as `VM.Monitor` for the guest agent on Proxmox 8. "+
			"Defaults to none. Changes in place.",
			setvalidator.SizeAtMost(100), setvalidator.NoNullValues(),
			setvalidator.ValueStringsAre(matches(`^[A-Za-z]+(\.[A-Za-z]+)+$`, "must be one privilege, such as VM.Monitor")...)),
		"url": kit.OptionalComputed.String("Where pods reach the Proxmox API, with or without `/api2/json`. Defaults to the provider's `endpoint`, " +
			"or with `sdn` to another host if pods cannot reach that one. Changes only the outputs."),
		"sdn": kit.Optional.Object("The `pve_sdn_network` that the nodes are on, as in `sdn = pve_sdn_network.prod`. Its guests cannot reach the host by which "+
			"they leave it, so the default of `url` [avoids that host](../guides/sdn.md#reaching-the-proxmox-api). Defaults to none. Changes only the outputs.",
			kit.Attributes{
				"exit_hosts":        kit.Required.StringSet("The hosts through which traffic leaves the network."),
				"primary_exit_host": kit.Optional.String("The one that carries all of it. Defaults to none."),
			}),
		"insecure": kit.OptionalComputed.Bool("Tells the add-on not to verify Proxmox's certificate. " +
			"Defaults to `false`, unless the provider's own `insecure` is set and `ca_certificate` is not. Changes only the outputs."),
		"ca_certificate": kit.OptionalComputed.String("A private CA, such as a copy of `/etc/pve/pve-root-ca.pem`, as PEM text or a path, which each plan reads. " +
			"`helm_values` then mounts it, and the Secret holds it " +
			"as `ca.crt`. Defaults to the provider's CA, or to the certificate that its `tls_fingerprint` pins. Changes only the outputs."),
		"expires_at": kit.Optional.String("When the token stops working, such as `2031-01-31T00:00:00Z`. Defaults to never. " +
			"Changing it keeps the secret, unless the token has expired."),
		"rotation": kit.Optional.String("Any text. Changing it issues a new token. The previous one stays valid until the next rotation, " +
			"or for `rotation_grace`. Defaults to none."),
		"rotation_grace": kit.Optional.String("How long the previous token works once the add-on [is known to run](../guides/addons.md#rotation) with the new one, " +
			"such as `24h` or `0s`. Defaults to until the next rotation. Shortening it also applies to the token that was last rotated out."),
		"token_in_use": kit.Optional.String("The `token_id` that the add-on runs with, for a Secret that you apply yourself. Earlier tokens are revoked only " +
			"while this is the current one. Defaults to none."),
		"kubernetes":   kubernetes,
		"node_cluster": kit.Optional.String("The `cluster` of the node VMs. Defaults to `cluster`. Changes in place.", stringvalidator.LengthBetween(1, 63)),
	}
}

func outputs() kit.Attributes {
	return kit.Attributes{
		"id":           kit.Computed.String("The same as `user_id`."),
		"region":       kit.Computed.String("The provider's region."),
		"token_id":     kit.Computed.String("The token's id, `user@realm!name`. Each new token has a new name."),
		"ca_pem":       kit.Computed.String("The CA that the add-on trusts, as PEM text also where `ca_certificate` is a path. Null if it has none."),
		"token_secret": kit.Computed.Sensitive().String("The token's secret."),
		"privileges":   kit.Computed.StringSet("The role's privileges, which follow the Proxmox release."),
		"drift": kit.Computed.StringList("What the last refresh found amiss in Proxmox, so that a plan shows what it repairs. " +
			"After an apply it holds only the earlier tokens that could not be revoked yet."),
		"cluster_config": schema.ObjectAttribute{
			Computed: true, Sensitive: true, AttributeTypes: clusterConfigTypes,
			MarkdownDescription: "One entry of the add-on's `clusters` list, for the function `addon_config`.",
		},
		"config_yaml":     kit.Computed.Sensitive().String("The add-on's whole `config.yaml`."),
		"helm_values":     kit.Computed.Sensitive().String("Values for the add-on's Helm chart, as YAML."),
		"secret_manifest": kit.Computed.Sensitive().String("The Secret that the add-on's stock manifests mount, as YAML."),
	}
}

func csiAttributes() kit.Attributes {
	return kit.Attributes{
		"replication": kit.BoolWithDefault(false, "Allows ZFS replication. The driver then makes VMs outside any pool, so the token may create, change and "+
			"delete **every** VM, and on Proxmox 8 use every storage. Defaults to `false`. Changes in place."),
		"disks_on": kit.Optional.String("The VMs that the driver may attach disks to: `workers`, `nodes` (control planes too) or `all` (every VM of `pool`, also those "+
			"that this provider did not make). A VM keeps its grant while it has volumes. Defaults to `workers` once this provider has made nodes of "+
			"both roles, and to `all` until then. Changes in place.",
			stringvalidator.OneOf(string(token.OnWorkers), string(token.OnNodes), string(token.OnAll))),
		"storages": kit.Optional.ObjectMap("The storages that the token may use, by name, at most 64. Each gets a StorageClass. "+
			"The token can attach or delete any volume on them. Defaults to every storage, and no StorageClass. Changes in place.", kit.Attributes{
			"name": kit.Optional.String("The StorageClass's name. Defaults to the storage's, in lower case and with `-` for `_` and `.`.",
				matches(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$`, "must be a Kubernetes name, such as fast-ssd")...),
			"fstype": kit.Optional.String("The volumes' file system: `ext4` (the default) or `xfs`.", stringvalidator.OneOf("ext4", "xfs")),
			"cache": kit.Optional.String("The disks' cache mode: `none`, `directsync`, `writethrough` or `writeback`. Defaults to the driver's choice.",
				stringvalidator.OneOf("none", "directsync", "writethrough", "writeback")),
			"reclaim_policy": kit.Optional.String("What becomes of a volume whose claim is deleted: `Delete` (the default) or `Retain`.", stringvalidator.OneOf("Delete", "Retain")),
			"ssd":            kit.Optional.Bool("Presents volumes as SSDs, with discard. Defaults to `false`."),
			"default":        kit.Optional.Bool("Makes it the default StorageClass. Defaults to `false`."),
		}, mapvalidator.SizeBetween(1, mostStorages), mapvalidator.NoNullValues(),
			mapvalidator.KeysAre(matches(`^[A-Za-z][\w.-]*[A-Za-z0-9]$`, "must be a storage's name, such as local-lvm")...)),
		"storage_classes":    kit.Computed.StringMap("Each storage's StorageClass as YAML, by the storage's name."),
		"namespace_manifest": kit.Computed.String("The Namespace `csi-proxmox` with the Pod Security level that the driver needs, as YAML."),
	}
}

func (r *tokenResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	m := r.load(ctx, req.Config, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	errs := []error{
		check("url", m.URL, func(text string) error { _, err := proxmox.ParseEndpoint(text); return err }),
		check("role_id", m.RoleID, checkRole),
		check("ca_certificate", m.CA, checkCA),
		check("expires_at", m.ExpiresAt, checkTime),
		check("rotation_grace", m.RotationGrace, checkGrace),
	}
	if m.UserID.IsNull() && len(token.DefaultUser(r.addon, m.Cluster.ValueString())) > longestName {
		errs = append(errs, problem.At("cluster", "The cluster's name is too long for a user's",
			"Proxmox allows a user's id %d characters. Set user_id to a shorter one.", longestName))
	}
	if m.Insecure.ValueBool() && m.CA.ValueString() != "" {
		errs = append(errs, problem.At("insecure", "Invalid insecure", "It turns off the check that ca_certificate asks for. Remove one of the two."))
	}
	if disks := token.Disks(m.DisksOn.ValueString()); m.Replication.ValueBool() && disks != "" && disks != token.OnAll {
		errs = append(errs, problem.At("disks_on", "Invalid disks_on", "With replication the token may change every VM. Remove one of the two."))
	}
	if kit.FullyKnown(ctx, m.Storages) {
		errs = append(errs, m.checkClasses())
	}
	resp.Diagnostics.Append(kit.Diagnose("Invalid token", errors.Join(errs...))...)
}

func check(attribute string, value types.String, rule func(string) error) error {
	if !kit.IsSet(value) {
		return nil
	}
	if err := rule(value.ValueString()); err != nil {
		return problem.At(attribute, "Invalid "+attribute, "%w.", err)
	}
	return nil
}

func checkRole(id string) error {
	if strings.HasPrefix(strings.ToUpper(id), "PVE") || id == "Administrator" || id == "NoAccess" {
		return errors.New("Proxmox keeps Administrator, NoAccess and names that begin with PVE for its own roles; choose another")
	}
	return nil
}

func checkTime(text string) error {
	if _, err := time.Parse(time.RFC3339, text); err != nil {
		return errors.New("it must be a time such as 2031-01-31T00:00:00Z")
	}
	return nil
}

func checkGrace(text string) error {
	if grace, err := time.ParseDuration(text); err != nil || grace < 0 {
		return errors.New("it must be a duration such as 0s, 30m or 24h")
	}
	return nil
}

func (m *model) checkClasses() error {
	byName, byDefault := map[string]string{}, ""
	for _, class := range m.classes() {
		at := fmt.Sprintf("storages[%q]", class.Storage)
		if other, taken := byName[class.Name]; taken {
			return problem.At(at, "Two StorageClasses have the name "+class.Name, "%s has it too. Set name on one of them.", other)
		}
		byName[class.Name] = class.Storage
		if class.Default && byDefault != "" {
			return problem.At(at, "Two StorageClasses are the default", "%s is too. Keep default on one of them.", byDefault)
		} else if class.Default {
			byDefault = class.Storage
		}
	}
	return nil
}
