package distro

import (
	"crypto/x509"
	"embed"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/webproxy"
	"terraform-provider-pve/internal/cluster/version"
	"terraform-provider-pve/internal/distro/oidc"
	"terraform-provider-pve/internal/distro/pki"
	"terraform-provider-pve/internal/distro/registries"
)

// The roles of first-boot data, as users write them.
const (
	ControlPlane = "control-plane"
	Worker       = "worker"
	// Image prepares a template: it installs and configures, holds no secret and joins nothing.
	Image = "image"
)

// FirstBoot is a distribution's part of the first-boot data of one pool.
type FirstBoot struct {
	// Programs go to /usr/local/lib/pve-k8s. The shared scripts source each .sh whose name starts with the distribution's,
	// which must define install_kubernetes, fetch_images, forget_registries, start_node, reconfigure_node, containerd_client, $unit and $kube_vip_manifest.
	Programs []Program
	// InstallFiles hold no secret of the cluster, and are all that an image gets.
	InstallFiles Files
	// JoinFiles are what a node needs to start or join the cluster.
	JoinFiles func(Cluster) Files
	// RevisionInputs is the user's configuration in one spelling, under its attribute's name or under names
	// that add a dot and more to that. Changing a key or the spelling rebuilds every user's nodes.
	RevisionInputs map[string]string
	// CriticalSettings, if there are any, are those in which a control plane must equal the others to join them.
	CriticalSettings map[string]string
}

// Node is what the user asked of a pool's nodes: checked, in one spelling, and without what the role does not use.
type Node struct {
	Role    string
	Version version.Version
	// APIVIP is the address that kube-vip announces on VIPInterface, if any.
	APIVIP, VIPInterface string
	PodCIDR, ServiceCIDR string
	// Labels are key=value. They and the Taints are sorted.
	Labels                             []string
	Taints                             []Taint
	Schedulable, ExternalCloudProvider bool
	// These are empty for their defaults.
	ImageRepository, PackageRepository, KubeVIPImage string
	// IPv6 is nil unless the cluster is dual stack. Only a control plane has its ranges.
	IPv6 *IPv6
	// Proxy, if there is one, has the cluster's ranges and names among its exceptions.
	Proxy      *webproxy.Proxy
	Registries registries.Config
	OIDC       *oidc.Issuer
	// Unknown lists the attributes that are not known yet, whose fields are unset.
	Unknown problem.Unknown
}

// IPv6 has the ranges that a dual-stack cluster has beside those of IPv4.
type IPv6 struct{ PodCIDR, ServiceCIDR string }

// Ranges are the pods' and the Services' networks as Kubernetes takes them: IPv4's, and then any of IPv6 after a comma.
func (n Node) Ranges() (pods, services string) {
	if n.IPv6 == nil {
		return n.PodCIDR, n.ServiceCIDR
	}
	return n.PodCIDR + "," + n.IPv6.PodCIDR, n.ServiceCIDR + "," + n.IPv6.ServiceCIDR
}

// NodeIP is the kubelet's node-ip, for the guest to fill in.
func (n Node) NodeIP() string {
	if n.IPv6 == nil {
		return "{{node-ip}}"
	}
	return "{{node-ip}},{{node-ipv6}}"
}

// APIServerEnvironment is empty unless the OIDC issuer lies behind the proxy. The API server dials kubelets
// and pods by address, on whatever network they are, so only names go to the proxy.
func (n Node) APIServerEnvironment() map[string]string {
	if n.OIDC == nil || n.Proxy == nil || !n.Proxy.Carries(n.OIDC.URL) {
		return nil
	}
	return map[string]string{"HTTPS_PROXY": n.Proxy.HTTPS.URL(), "NO_PROXY": strings.Join(n.Proxy.Except("0.0.0.0/0", "::/0").NoProxy, ",")}
}

// AllTaints adds the taint that keeps workloads off a control plane. It is never nil, since a
// distribution may take no list to mean its own default.
func (n Node) AllTaints() []Taint {
	all := append([]Taint{}, n.Taints...)
	roleTaint := Taint{Key: ControlPlaneRole, Effect: "NoSchedule"}
	if n.Role == ControlPlane && !n.Schedulable && !slices.ContainsFunc(all, roleTaint.Collides) {
		all = append(all, roleTaint)
	}
	return all
}

// Cluster is a bundle of secrets, and what follows from it.
type Cluster struct {
	pki.Bundle
	// CAChain is the CA's certificate, and then any of its issuers.
	CAChain                 []*x509.Certificate
	ServiceAccountPublicKey string
	// APINames are what the API server's certificate must cover.
	APINames []string
	// APIPort is where the API server listens: the endpoint's port with kube-vip, which forwards nothing, and otherwise 6443.
	APIPort int
}

// Files are the data that the guest's scripts read, by their path under /etc/pve-k8s. The guest fills in
// {{node-name}}, {{node-ip}}, {{node-ipv6}}, {{interface}} and {{provider-id}}.
type Files map[string]string

// AddKeyPair adds name.crt and name.key.
func (f Files) AddKeyPair(name string, pair pki.KeyPair) {
	f[name+".crt"], f[name+".key"] = pair.Certificate, pair.Key
}

// Program is a script, a systemd unit or a configuration file that is the same for every cluster.
type Program struct{ Name, Text string }

// ReadPrograms reads the named files of an embedded directory named guest.
func ReadPrograms(guest embed.FS, names ...string) (programs []Program) {
	for _, name := range names {
		text, err := guest.ReadFile("guest/" + name)
		if err != nil {
			panic(err) // The names are constants.
		}
		programs = append(programs, Program{name, string(text)})
	}
	return programs
}
