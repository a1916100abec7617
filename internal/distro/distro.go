// Package distro is the interface to a Kubernetes distribution, and the plain types that it speaks in.
// Each distribution implements it in a package of its own, and package all lists them.
package distro

import (
	"cmp"
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
	"terraform-provider-pve/internal/distro/pki"
)

// Custom is the value of `distribution` for nodes whose first-boot data was made elsewhere. It has no Distribution.
const Custom = "custom"

// Distribution is all that the rest of the provider knows of one.
type Distribution interface {
	Facts() Facts
	// Summarize reads a pool's configuration in the distribution's own format. It skips what it cannot
	// read, since the data source that takes the configuration reports that.
	Summarize(config string) ConfigSummary
}

// Installer is a Distribution for which the provider makes the secrets and the first-boot data.
type Installer interface {
	Distribution
	Secrets() Secrets
	// AdjustNode refuses the settings that the distribution cannot take, and clears those that it does
	// not use in the node's role, so that they stay out of the revision.
	AdjustNode(*Node) error
	// FirstBoot checks the text of Facts.ConfigAttribute. It goes on past every fault, and returns a FirstBoot with any error.
	FirstBoot(ctx context.Context, node Node, config string) (FirstBoot, error)
	// CheckControlPlaneSize refuses a size with which a first boot would fail. A size of 0 is not known.
	CheckControlPlaneSize(cores, memoryMiB int, ignoredPreflightErrors []string) error
}

// Facts hold for every cluster of a distribution.
type Facts struct {
	// Name is the value of `distribution`, and Title is how a sentence spells it.
	Name, Title string
	// ConfigAttribute takes the user's own configuration, on pve_k8s_bootstrap and on the module's pools. Only an Installer has one.
	ConfigAttribute string
	// CriticalSettingsAttribute is the output of pve_k8s_bootstrap for FirstBoot.CriticalSettings, if there are any.
	CriticalSettingsAttribute string
	// BuildLabel comes between the plus sign and the build number in a version. It is empty where versions have neither.
	BuildLabel string
	// BuiltInCNI is true if a CNI comes with the distribution, unless its configuration turns that off.
	BuiltInCNI bool
	// DNSTolerations are the keys of the taints that its CoreDNS tolerates.
	DNSTolerations []string
	// NodeControllers take control planes out of etcd. Without one the provider has to dial etcd itself.
	NodeControllers []NodeController
	// EtcdCertificates is the directory in which a control plane keeps etcd's CA and a client certificate, if a user can get at it.
	EtcdCertificates string
	// UpgradePrograms define the steps that the upgrade in package inplace lists.
	UpgradePrograms []Program
	// ForgetLabels is set where a node may set its first labels again at each start. It is a script that ends that.
	ForgetLabels []Program
	// ExcludesFromLoadBalancers is true if a control plane that runs no workloads has the label that says so.
	ExcludesFromLoadBalancers bool
	// Descriptions holds, by attribute, the distribution's own part of that attribute's description.
	Descriptions map[string]string
}

// ConfigSummary is what the rest of a cluster depends on in a pool's own configuration.
type ConfigSummary struct {
	// HasCNI is true if the distribution's own CNI runs. Only the control planes' configuration decides that.
	HasCNI bool
	// Taints are those that the configuration gives its nodes.
	Taints []Taint
	// IgnoredPreflightErrors are for CheckControlPlaneSize.
	IgnoredPreflightErrors []string
	// Manifests are the texts and URLs of the manifests that the distribution is told to apply.
	Manifests []string
	// FixedIdentity has the flags that the configuration sets alike for every node.
	FixedIdentity []IdentityFlag
}

// NodeController is the part of a distribution that manages etcd's members through annotations on their
// Nodes, and that keeps a password for each node's name. It is recognised by the Nodes, so it also serves
// clusters whose first-boot data was made elsewhere.
type NodeController struct {
	// Title names the distribution in messages.
	Title string
	// VersionMark is part of the version of the distribution's kubelets.
	VersionMark string
	// MemberAnnotation holds the name of the Node's etcd member, and RemovedAnnotation that of the last one removed.
	MemberAnnotation, RemovedAnnotation string
	// RemoveAnnotation, set to true, asks for the member's removal.
	RemoveAnnotation string
	// PasswordSuffix follows a node's name in the name of the Secret in kube-system that holds its password.
	PasswordSuffix string
}

// Manages reports whether the Node, which may be nil, belongs to this controller's distribution.
func (c NodeController) Manages(node *corev1.Node) bool {
	return node != nil && (strings.Contains(node.Status.NodeInfo.KubeletVersion, c.VersionMark) ||
		node.Annotations[c.MemberAnnotation] != "" || node.Annotations[c.RemovedAnnotation] != "")
}

// IsEtcdMember is false for a control plane on an outside datastore, and for one that has left etcd.
func (c NodeController) IsEtcdMember(node *corev1.Node) bool {
	if node == nil {
		return false
	}
	name := node.Annotations[c.MemberAnnotation]
	return name != "" && name != node.Annotations[c.RemovedAnnotation]
}

// Secrets declares which parts of a pki.Bundle a distribution has, and how its tokens work.
type Secrets struct {
	// Names has a key for each attribute of pve_k8s_secrets that the distribution uses: its CAs, service_account_key,
	// token and perhaps agent_token. The value is what the distribution calls it. With a client_ca, that CA signs the kubeconfig.
	Names map[string]string

	NewToken func() string
	// ParseToken returns a given token in one spelling. Its error completes "it must be".
	ParseToken func(text string) (string, error)
	// TokenWarning says what giving another token does to a running cluster, and whether new nodes are then locked out. It may say nothing.
	TokenWarning func(held, given string) (warning string, locksOut bool)
	// RotateToken returns the token that follows the bundle's. Where it is nil, WhyNoRotation gives the cause and the way out.
	RotateToken   func(b pki.Bundle, rotation string) string
	WhyNoRotation string
	// JoinManifest makes a token valid in the cluster. It is nil where a token needs no manifest.
	JoinManifest func(token string) string

	// EndpointMoveSteps are what the user does on the nodes to move the API server to a new address.
	EndpointMoveSteps []string
}

// Has reports whether the distribution uses the secret with that attribute name.
func (s Secrets) Has(attribute string) bool { return s.Names[attribute] != "" }

// Complete reports whether the bundle has every CA and token of the distribution.
func (s Secrets) Complete(b pki.Bundle) bool {
	for _, a := range b.AllAuthorities() {
		if s.Has(a.Attribute) && (a.Pair.Certificate == "" || a.Pair.Key == "") {
			return false
		}
	}
	return b.Token != "" && (b.AgentToken != "" || !s.Has("agent_token"))
}

// Fill makes whichever secrets the bundle lacks, and keeps the others.
func (s Secrets) Fill(b pki.Bundle, now time.Time) (_ pki.Bundle, err error) {
	for _, a := range b.AllAuthorities() {
		if s.Has(a.Attribute) && *a.Pair == (pki.KeyPair{}) {
			if *a.Pair, err = pki.NewCA(a.Attribute, now); err != nil {
				return pki.Bundle{}, err
			}
		}
	}
	if b.ServiceAccountKey == "" {
		if b.ServiceAccountKey, err = pki.NewServiceAccountKey(); err != nil {
			return pki.Bundle{}, err
		}
	}
	b.Token = cmp.Or(b.Token, s.NewToken())
	if s.Has("agent_token") {
		b.AgentToken = cmp.Or(b.AgentToken, s.NewToken())
	}
	return b, nil
}

// ReadToken checks a token that the user gave as attribute, and returns it in one spelling.
func ReadToken(installer Installer, attribute, text string) (string, error) {
	token, err := installer.Secrets().ParseToken(strings.TrimSpace(textfile.ToUTF8(text)))
	if err != nil {
		return "", problem.At(attribute, attribute+" cannot be used", "For %s it must be %w. Correct it, or leave it out to have one made.", installer.Facts().Title, err)
	}
	return token, nil
}
