// Package kubeattr holds the `kubernetes`, `drain` and `etcd` attributes, which several schemas share.
package kubeattr

import (
	"context"
	"errors"
	"io/fs"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/provider/kit"
)

// Attribute is a resource's `kubernetes`.
func Attribute() schema.SingleNestedAttribute {
	return accessAttribute(stringvalidator.ExactlyOneOf, "How to reach the node's cluster, with one of `kubeconfig` and `config_path`. Defaults to the provider's "+
		"`kubernetes`, which it replaces as a whole. Changing it touches no node. A destroy uses the value last applied.")
}

// ProviderAttribute is the provider's `kubernetes`.
func ProviderAttribute() schema.SingleNestedAttribute {
	return accessAttribute(stringvalidator.ConflictsWith, "How to reach Kubernetes, for resources without a `kubernetes` of their own. Defaults to the file that "+
		"`PVE_KUBECONFIG` names. `KUBECONFIG`, `~/.kube/config` and a pod's service account are never used unless named.")
}

func accessAttribute(againstPath func(...path.Expression) validator.String, description string) schema.SingleNestedAttribute {
	return kit.Optional.Object(description, kit.Attributes{
		"kubeconfig": kit.Optional.Sensitive().String("The text of a kubeconfig, or base64 of it. It may be unknown until apply. "+
			"Exec plugins run without a terminal and for at most 20 seconds; `auth-provider` entries are not supported.",
			stringvalidator.LengthAtLeast(1), againstPath(kit.Sibling("config_path"))),
		"config_path": kit.Optional.String("The path of a kubeconfig file, in place of `kubeconfig`. `~` is expanded, and several paths may be separated as in `KUBECONFIG`.",
			stringvalidator.LengthAtLeast(1)),
		"context": kit.Optional.String("The context to use. Defaults to that kubeconfig's current context, or its only one."),
		"server": kit.Optional.String("The API server's URL, in place of the kubeconfig's: for a tunnel, or for " +
			all.Join(all.Descriptions("kubernetes.server"), "or") + ". Defaults to the kubeconfig's."),
		"tls_server_name": kit.Optional.String("The name to expect in the API server's certificate, when it does not hold the address in `server`. " +
			"`kubernetes` is usually there. Defaults to the kubeconfig's, else the server's host."),
	}, usableKubeconfig{"must hold a usable kubeconfig"})
}

// Access converts a `kubernetes` value. It is nil when the value is null or not wholly known.
func Access(object types.Object) (access *kube.Access, known bool) {
	if !isKnown(object) {
		return nil, false
	}
	if object.IsNull() {
		return nil, true
	}
	return &kube.Access{
		Kubeconfig: kit.StringField(object, "kubeconfig"), ConfigPath: kit.StringField(object, "config_path"),
		Context: kit.StringField(object, "context"), Server: kit.StringField(object, "server"), TLSServerName: kit.StringField(object, "tls_server_name"),
	}, true
}

func isKnown(object types.Object) bool {
	for _, value := range object.Attributes() {
		if value.IsUnknown() {
			return false
		}
	}
	return !object.IsUnknown()
}

// usableKubeconfig finds a broken kubeconfig now and not on the day that a node has to go. It lets
// missing files pass, since the same apply may write them.
type usableKubeconfig struct{ kit.Requirement }

func (usableKubeconfig) ValidateObject(_ context.Context, req validator.ObjectRequest, resp *validator.ObjectResponse) {
	access, _ := Access(req.ConfigValue)
	if access == nil || access.Kubeconfig == "" {
		return
	}
	if _, err := kube.New(*access); !errors.Is(err, fs.ErrNotExist) {
		resp.Diagnostics.Append(kit.Diagnose("The kubeconfig cannot be used", err)...)
	}
}
