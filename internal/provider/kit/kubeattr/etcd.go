package kubeattr

import (
	"context"
	"errors"
	"io/fs"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/provider/kit"
)

// EtcdAttribute is a resource's `etcd`.
func EtcdAttribute() schema.SingleNestedAttribute {
	const forms = ", as PEM text, base64 of it, or a path. Defaults to none."
	needs := func(sibling string) validator.String { return stringvalidator.AlsoRequires(kit.Sibling(sibling)) }
	dialled := all.Titles(func(f distro.Facts) bool { return len(f.NodeControllers) == 0 })
	return kit.Optional.Object("How to take a control plane out of etcd, for "+all.Join(dialled, "and")+". "+all.Join(all.ControllerTitles(), "and")+
		" need none, and workers ignore it. Defaults to none. Changing it touches no node. A destroy uses the value last applied.", kit.Attributes{
		"ca_certificate":     kit.Optional.String("etcd's CA" + forms),
		"client_certificate": kit.Optional.String("A client certificate from that CA"+forms, needs("client_key")),
		"client_key":         kit.Optional.Sensitive().String("The client certificate's key"+forms, needs("client_certificate")),
		"endpoints": kit.Optional.StringList("The members' client URLs. Members that are not listed are asked where they advertise. "+
			"Defaults to port 2379 of each control plane's address.", listvalidator.NoNullValues()),
		"external": kit.Optional.Bool("Says that these nodes run no etcd. Defaults to `false`."),
	}, usableEtcd{"must hold usable etcd credentials"})
}

// Etcd converts an `etcd` value. What is null or unknown is unset.
func Etcd(object types.Object) etcd.Access {
	return etcd.Access{
		CACertificate: kit.StringField(object, "ca_certificate"), ClientCertificate: kit.StringField(object, "client_certificate"), ClientKey: kit.StringField(object, "client_key"),
		External:  kit.Field[types.Bool](object, "external").ValueBool(),
		Endpoints: kit.KnownStrings(kit.Field[types.List](object, "endpoints").Elements()),
	}
}

// usableEtcd finds broken credentials now, and not on the day that a control plane has to go.
type usableEtcd struct{ kit.Requirement }

func (usableEtcd) ValidateObject(ctx context.Context, req validator.ObjectRequest, resp *validator.ObjectResponse) {
	if !isKnown(req.ConfigValue) {
		return
	}
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	err := Etcd(req.ConfigValue).Check()
	if p, ok := errors.AsType[*problem.Problem](err); ok && errors.Is(err, fs.ErrNotExist) {
		problem.Warn(ctx, p) // The same apply may write the file.
		return
	}
	resp.Diagnostics.Append(kit.Diagnose("The etcd credentials cannot be used", err)...)
}
