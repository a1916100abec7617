package bootstrap

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

var (
	// k3sOwned are the keys that decide which cluster a node belongs to, or that have an argument.
	k3sOwned = []string{
		"token", "token-file", "agent-token", "agent-token-file", "server", "cluster-init", "cluster-reset", "datastore-endpoint",
		"data-dir", "node-name", "with-node-id", "cluster-cidr", "service-cidr",
	}
	// k3sLists are the lists that we add to. With a + after the key, k3s appends instead of replacing.
	k3sLists = []string{"kubelet-arg", "node-label", "node-taint", "tls-san", "disable"}
)

func (n *node) parseK3sConfig() error {
	const attribute = "k3s_config"
	documents, err := parseDocuments(attribute, n.K3sConfig)
	if len(documents) == 0 {
		return err
	}
	if len(documents) > 1 {
		return problem.At(attribute, "The configuration holds several YAML documents", "k3s reads one. Merge them.")
	}
	var errs []error
	n.k3sPatch = document{}
	for _, key := range slices.Sorted(maps.Keys(documents[0])) {
		value, name := documents[0][key], strings.TrimSuffix(key, "+")
		switch meant := strings.ReplaceAll(name, "_", "-"); {
		case meant != name && isKnownK3sKey(meant):
			errs = append(errs, problem.At(attribute, "A key is misspelt", "k3s has no %s. It spells that key %s.", name, meant))
		case slices.Contains(k3sOwned, name):
			errs = append(errs, problem.At(attribute, "A key cannot be set", "%s follows from the other arguments, the secrets or the node. Remove it.", name))
		case n.Role == Worker && stopsAnAgent(name, value):
			errs = append(errs, problem.At(attribute, "A worker cannot take a server's key",
				"k3s's agent would refuse to start with %s. Give it to the control planes alone.", name))
		}
		if slices.Contains(k3sLists, name) {
			key = name + "+"
		}
		if value != nil {
			n.k3sPatch[key] = merge(n.k3sPatch[key], value)
		}
	}
	return errors.Join(errs...)
}

func isKnownK3sKey(name string) bool {
	return k3sCriticalDefaults[name] != "" || slices.Contains(k3sOwned, name) || slices.Contains(k3sLists, name)
}

// k3sNode holds the keys of k3s's configuration file. An agent knows only the first six.
type k3sNode struct {
	Name        string   `json:"node-name"`
	IP          string   `json:"node-ip"`
	Interface   string   `json:"flannel-iface"`
	KubeletArgs []string `json:"kubelet-arg+"`
	Labels      []string `json:"node-label+,omitempty"`
	Taints      []string `json:"node-taint+,omitempty"`

	AgentToken             string   `json:"agent-token,omitempty"`
	Names                  []string `json:"tls-san+,omitempty"`
	Port                   int      `json:"https-listen-port,omitempty"`
	PodCIDR                string   `json:"cluster-cidr,omitempty"`
	ServiceCIDR            string   `json:"service-cidr,omitempty"`
	Registry               string   `json:"system-default-registry,omitempty"`
	DisableCloudController bool     `json:"disable-cloud-controller,omitempty"`
	Disable                []string `json:"disable+,omitempty"`
}

type k3sMembership struct {
	Token       string `json:"token"`
	Server      string `json:"server,omitempty"`
	ClusterInit bool   `json:"cluster-init,omitempty"`
}

func (n *node) k3sFiles(c cluster) files {
	config := k3sNode{
		Name: "{{node-name}}", IP: "{{node-ip}}", Interface: "{{interface}}",
		KubeletArgs: []string{"provider-id={{provider-id}}"}, Labels: n.labelList(), Taints: taintList(n.allTaints()),
	}
	if n.ExternalCloudProvider {
		config.KubeletArgs = append(config.KubeletArgs, "cloud-provider=external")
	}
	f := files{}
	join := k3sMembership{Server: "https://" + c.Endpoint, Token: c.pinnedToken("node", c.AgentToken)}
	if n.Role == ControlPlane {
		join.Token = c.pinnedToken("server", c.Token)
		config.AgentToken, config.Names, config.Port = c.AgentToken, c.names, c.listenPort
		config.PodCIDR, config.ServiceCIDR, config.Registry = n.PodCIDR, n.ServiceCIDR, n.ImageRepository
		if n.ExternalCloudProvider {
			config.DisableCloudController, config.Disable = true, []string{"servicelb"}
		}
		f["init.yaml"] = toYAML(k3sMembership{Token: c.Token, ClusterInit: true})
		f["pki/service.key"] = c.ServiceAccountKey
		f.addPair("pki/server-ca", c.CA)
		f.addPair("pki/client-ca", c.ClientCA)
		f.addPair("pki/request-header-ca", c.FrontProxyCA)
		f.addPair("pki/etcd/server-ca", c.EtcdCA)
		f.addPair("pki/etcd/peer-ca", c.EtcdPeerCA)
	}
	f["node.yaml"], f["join.yaml"] = toYAML(config), toYAML(join)
	if len(n.k3sPatch) > 0 {
		f["own.yaml"] = toYAML(n.k3sPatch)
	}
	if n.APIVIP != "" {
		f["kube-vip.yaml"] = n.kubeVIPDaemonSet(c)
	}
	return f
}

// pinnedToken is k3s's long form, with which a node checks the server's CA before it sends the password.
func (c cluster) pinnedToken(user, password string) string {
	return fmt.Sprintf("K10%x::%s:%s", sha256.Sum256(c.pinned()), user, password)
}

// pinned is what k3s hashes: the root to which the rest of the file leads the CA, in any order, and
// the file itself where there is none.
func (c cluster) pinned() []byte {
	// The time is fixed so that the same spec renders the same text.
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), CurrentTime: c.chain[0].NotBefore}
	for _, issuer := range c.chain[1:] {
		if len(issuer.AuthorityKeyId) == 0 || bytes.Equal(issuer.AuthorityKeyId, issuer.SubjectKeyId) {
			options.Roots.AddCert(issuer)
		} else {
			options.Intermediates.AddCert(issuer)
		}
		if issuer.NotBefore.After(options.CurrentTime) {
			options.CurrentTime = issuer.NotBefore
		}
	}
	paths, err := c.chain[0].Verify(options)
	if err != nil {
		return []byte(c.CA.Certificate)
	}
	return paths[0][len(paths[0])-1].Raw
}
