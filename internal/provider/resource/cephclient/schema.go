package cephclient

import (
	"context"
	"fmt"
	"regexp"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/ceph"
)

const (
	defaultNamespace = "ceph-csi-rbd"
	mostCopies       = 7 // Proxmox's limit.
	label            = `[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?`
)

var (
	validNamespace = regexp.MustCompile(`^` + label + `$`)
	validClassName = regexp.MustCompile(`^` + label + `(\.` + label + `)*$`)
)

func (*clientResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "A pool on the Ceph that Proxmox runs, a key that reaches only that pool, and the configuration of ceph-csi's RBD driver. " +
			"A client that already exists is never taken over. Destroying it removes the client and keeps the pool. " +
			"Needs the provider's `ssh`, `Sys.Audit` on `/`, and `Sys.Modify` on `/` to create, change or delete the pool.",
		Attributes: kit.Attributes{
			"name": kit.StringThatReplaces("The client's name without `client.`: up to 100 letters, digits, `.`, `-` and `_`. "+
				"`admin` and the names of Ceph's daemons are refused. Changing it replaces the client, and so the key.", nameRule(ceph.CheckClientName)),
			"pool": poolSchema(),
			"namespace": kit.StringWithDefault(defaultNamespace, "The Kubernetes namespace in which ceph-csi runs. Defaults to `"+defaultNamespace+
				"`. Changes only `manifests`.", stringvalidator.RegexMatches(validNamespace, "must be up to 63 lower-case letters, digits and inner `-`")),
			"storage_class": storageClassSchema(),

			"id":              kit.Computed.String("The same as `name`."),
			"user_id":         kit.Computed.String("The `userID` of ceph-csi's Secret, which is `name`."),
			"key":             kit.Computed.Sensitive().String("The client's key, which is the Secret's `userKey`."),
			"fsid":            kit.Computed.String("The Ceph cluster's id, which is ceph-csi's `clusterID`."),
			"caps":            kit.Computed.StringMap("The client's capabilities by daemon. A change made by hand shows here and is undone, with the key kept."),
			"monitors":        kit.Computed.StringList("The monitors as `192.0.2.11:6789` or `[2001:db8::11]:6789`. The port is 3300 only if none speaks protocol v1."),
			"public_networks": kit.Computed.StringList("The CIDRs of Ceph's `public_network`. Every node must reach the monitors and all OSDs there."),
			"pool_owned":      kit.Computed.Bool("Whether the pool was created for this client. Only then can `delete_on_destroy` delete it."),
			"helm_values": kit.Computed.Sensitive().String("YAML values for the chart `ceph-csi-rbd`, with which it makes the ConfigMap, " +
				"the Secret and the StorageClass."),
			"manifests": kit.Computed.Sensitive().StringMap("YAML under the keys `config_map`, `secret` and `storage_class`, for an install without Helm."),
		},
	}
}

func poolSchema() schema.Attribute {
	const unset = " An existing pool keeps its own unless this is set. Changes in place."
	copies := []validator.Int64{twoCopies{"must be at least 2"}, int64validator.AtMost(mostCopies)}
	return kit.Required.Object("The pool, which is created and initialised for RBD if it does not exist.", kit.Attributes{
		"name": kit.StringThatReplaces("The pool's name: up to 100 letters, digits, `.`, `-` and `_`. Changing it replaces the client, and moves no image.",
			nameRule(ceph.CheckPoolName)),
		"size":     kit.OptionalComputed.Int64("How many copies Ceph keeps, from 2 to 7. A new pool gets 3."+unset, copies...),
		"min_size": kit.OptionalComputed.Int64("How many copies must be up for the pool to serve, from 2 to `size`. A new pool gets 2."+unset, copies...),
		"autoscale": kit.OptionalComputed.Bool("Whether Ceph adjusts the number of placement groups. Its mode `warn` counts as false. A new pool gets true." +
			unset),
		"delete_on_destroy": kit.BoolWithDefault(false, "Whether destroying deletes the pool too, if it was created for this client. An image in any "+
			"namespace or in the trash stops the destroy, as does a Proxmox storage or another client that names the pool. Defaults to false. "+
			"A change counts once it is applied."),
	})
}

func storageClassSchema() schema.Attribute {
	return kit.Optional.Object("The StorageClass in `helm_values` and `manifests`. Defaults to one with the defaults below. Changing it changes only those.",
		kit.Attributes{
			"name": kit.Optional.String("The StorageClass's name. Defaults to `ceph-rbd`.",
				stringvalidator.LengthAtMost(253), stringvalidator.RegexMatches(validClassName, "must be lower-case letters, digits and inner `-` or `.`")),
			"fstype": kit.Optional.String("The volumes' file system: `ext4`, the default, or `xfs`.", stringvalidator.OneOf("ext4", "xfs")),
			"reclaim_policy": kit.Optional.String("What becomes of a volume whose claim is deleted: `Delete`, the default, or `Retain`.",
				stringvalidator.OneOf("Delete", "Retain")),
			"default": kit.Optional.Bool("Whether it is the cluster's default class. Defaults to false."),
		})
}

type nameRule func(name string) error

func (nameRule) Description(context.Context) string { return "must be a name that Ceph accepts" }

func (r nameRule) MarkdownDescription(ctx context.Context) string { return r.Description(ctx) }

func (r nameRule) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	if !kit.IsSet(req.ConfigValue) {
		return
	}
	if err := r(req.ConfigValue.ValueString()); err != nil {
		resp.Diagnostics.AddAttributeError(req.Path, "Invalid name", fmt.Sprintf("%s cannot be %.100q: %v.", req.Path, req.ConfigValue.ValueString(), err))
	}
}

type twoCopies struct{ kit.Requirement }

func (twoCopies) ValidateInt64(_ context.Context, req validator.Int64Request, resp *validator.Int64Response) {
	if value := req.ConfigValue; kit.IsSet(value) && value.ValueInt64() < 2 {
		resp.Diagnostics.AddAttributeError(req.Path, "The pool would risk its data",
			fmt.Sprintf("With %s = %s, Ceph confirms writes that are on one disk alone, and loses them with it. Set it to 2 or more.", req.Path, value))
	}
}
