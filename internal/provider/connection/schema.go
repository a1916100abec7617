package connection

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
)

// Model is the provider block.
type Model struct {
	Endpoint          types.String `tfsdk:"endpoint"`
	FallbackEndpoints types.List   `tfsdk:"fallback_endpoints"`
	APIToken          types.String `tfsdk:"api_token"`
	Username          types.String `tfsdk:"username"`
	Password          types.String `tfsdk:"password"`
	CACertificate     types.String `tfsdk:"ca_certificate"`
	TLSFingerprint    types.String `tfsdk:"tls_fingerprint"`
	Insecure          types.Bool   `tfsdk:"insecure"`
	Headers           types.Map    `tfsdk:"headers"`
	Region            types.String `tfsdk:"region"`
	PermissionCheck   types.String `tfsdk:"permission_check"`
	CopiesPerStorage  types.Int64  `tfsdk:"copies_per_storage"`
	SSH               types.Object `tfsdk:"ssh"`
	Kubernetes        types.Object `tfsdk:"kubernetes"`
}

func Schema() schema.Schema {
	return schema.Schema{
		MarkdownDescription: "Runs Kubernetes nodes on Proxmox VE. The provider connects only when a resource needs it to, " +
			"so its arguments may come from other resources. An argument beats its `PVE_*` variable, which beats the " +
			"variables of the bpg (`PROXMOX_VE_*`) and Telmate (`PM_*`) providers. An empty string counts as unset.",
		Attributes: map[string]schema.Attribute{
			"endpoint": kit.Optional.String("URL of a Proxmox host, such as `https://pve1.example.com:8006`, with or without `/api2/json`. " +
				"No port is added, and a reverse proxy's path is kept. `HTTPS_PROXY` and `NO_PROXY` are honoured. " +
				"Defaults to `PVE_ENDPOINT`, `PROXMOX_VE_ENDPOINT` or `PM_API_URL`."),
			"fallback_endpoints": kit.Optional.StringList("Other hosts of the same cluster, tried in order when `endpoint` does not answer. A change that may " +
				"have arrived at one is never sent to another. One that refuses the API token, or the login ticket that `endpoint` issued, is another cluster's " +
				"and is skipped. With a password and an `endpoint` that is down from the start, nothing tells: a refresh then drops no node or template that the " +
				"fallback lacks, but it may drop other resources, and new ones are made there. Prefer `api_token`. Defaults to none."),
			"api_token": kit.Optional.Sensitive().String("API token, as `user@realm!name=secret`. Defaults to `PVE_API_TOKEN`, `PROXMOX_VE_API_TOKEN`, " +
				"or `PM_API_TOKEN_ID` with `PM_API_TOKEN_SECRET`."),
			"username": kit.Optional.String("User to log in as in place of a token, with the realm: `terraform@pve`. " +
				"Defaults to `PVE_USERNAME`, `PROXMOX_VE_USERNAME` or `PM_USER`."),
			"password": kit.Optional.Sensitive().String("Password of `username`. The login is renewed during long runs; an account with a second factor " +
				"needs a token. Defaults to `PVE_PASSWORD`. `PROXMOX_VE_PASSWORD` and `PM_PASS` count only together with " +
				"the user name of their own family."),
			"ca_certificate": kit.Optional.String("CA that signed the endpoints' certificates, as PEM text or a path: usually a copy of " +
				"`/etc/pve/pve-root-ca.pem`. Defaults to `PVE_CA_CERTIFICATE`, then to the system's CAs."),
			"tls_fingerprint": kit.Optional.String("SHA-256 fingerprint of the endpoint's certificate, as `pvenode cert info` prints it. " +
				"With `fallback_endpoints`, give one for each host, separated by commas. When set, no other certificate " +
				"is accepted and no CA is consulted. Defaults to `PVE_TLS_FINGERPRINT`."),
			"insecure": kit.Optional.Bool("Accept any certificate, which lets anyone on the path read the credentials. " +
				"Defaults to `PVE_INSECURE`, `PROXMOX_VE_INSECURE` or `PM_TLS_INSECURE`, then to `false`."),
			"headers": kit.Optional.Sensitive().StringMap("HTTP headers to add to every request, for a reverse proxy with a login of its own. Defaults to none."),
			"region": kit.Optional.String("Name of this Proxmox cluster in provider ids and in the `topology.kubernetes.io/region` label. " +
				"It must equal `region` in the cloud controller manager's configuration, and a Node's provider id cannot " +
				"change once it has registered. Defaults to `PVE_REGION`, then to the cluster's name, or a lone host's."),
			"permission_check": kit.Optional.String("What a missing Proxmox privilege is when a change is planned: `error`, `warning` or `off`. " +
				"`warning` lets a read-only token plan changes in CI. Defaults to `PVE_PERMISSION_CHECK`, then to `error`."),
			"copies_per_storage": kit.Optional.Int64("How many of the nodes' disks may be cloned or moved onto one storage at a time, from 1 to 100. Each clone "+
				"that times out on the storage's lock halves it for the rest of the run, down to 2. "+
				"Lower it where copies would starve running guests, such as etcd. Defaults to 10.", int64validator.Between(1, 100)),
			"ssh":        sshAttribute(),
			"kubernetes": kubeattr.ProviderAttribute(),
		},
	}
}

func sshAttribute() schema.Attribute {
	return kit.Optional.Object("SSH access to the Proxmox hosts, needed only for cloud-init snippets and Ceph keys. "+
		"The `PROXMOX_VE_SSH_*` variables are used only when no user, key or password is set here or in `PVE_SSH_*`.", kit.Attributes{
		"username": kit.Optional.String("User on the hosts. Any but `root` needs `sudo` without a password. " +
			"Defaults to `PVE_SSH_USERNAME` or `PROXMOX_VE_SSH_USERNAME`, then to `root`."),
		"private_key": kit.Optional.Sensitive().String("Private key without a passphrase, as text or a path. " +
			"Defaults to `PVE_SSH_PRIVATE_KEY` or `PROXMOX_VE_SSH_PRIVATE_KEY`."),
		"password": kit.Optional.Sensitive().String("Password of the user. Defaults to `PVE_SSH_PASSWORD` or `PROXMOX_VE_SSH_PASSWORD`."),
		"agent": kit.Optional.Bool("Whether to offer the keys of the agent at `SSH_AUTH_SOCK`. " +
			"Defaults to `PVE_SSH_AGENT` or `PROXMOX_VE_SSH_AGENT`, then to using one if it runs."),
		"known_hosts": kit.Optional.String("Host keys in `known_hosts` format, as text or a path. A host whose key is not among them is refused. " +
			"Defaults to `PVE_SSH_KNOWN_HOSTS`, then to `~/.ssh/known_hosts`."),
		"addresses": kit.Optional.StringMap("Address of each host by its name, with a port if it is not 22: `{ pve1 = \"10.0.0.2:2222\" }`. " +
			"Defaults to `PVE_SSH_ADDRESSES` (`pve1=10.0.0.2:22,pve2=10.0.0.3`), then to the address that the cluster knows the host by."),
		"bastion": kit.Optional.Object("Jump host to reach the hosts through. Its key must be in `known_hosts` too. Defaults to none.", kit.Attributes{
			"address":     kit.Required.String("Name or address, with a port if it is not 22."),
			"username":    kit.Optional.String("User on the bastion. Defaults to the one for the hosts."),
			"private_key": kit.Optional.Sensitive().String("Private key, as text or a path. With neither this nor `password`, the hosts' credentials are used."),
			"password":    kit.Optional.Sensitive().String("Password on the bastion. With neither this nor `private_key`, the hosts' credentials are used."),
		}),
	})
}
