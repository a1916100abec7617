package kubeadm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	netutils "k8s.io/utils/net"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/yamldoc"
)

type document = yamldoc.Document

const apiVersion = "kubeadm.k8s.io/v1beta4"

// patchableKinds are the documents that a user may patch, with the fields that are not theirs to set.
var patchableKinds = map[string]struct {
	apiVersion string
	owned      []string
}{
	"InitConfiguration": {apiVersion, []string{"bootstrapTokens", "nodeRegistration.name"}},
	"JoinConfiguration": {apiVersion, []string{"discovery.bootstrapToken.token", "nodeRegistration.name"}},
	"ClusterConfiguration": {apiVersion, []string{
		"kubernetesVersion", "controlPlaneEndpoint", "imageRepository", "certificatesDir", "etcd.external", "etcd.local.dataDir",
		"networking.podSubnet", "networking.serviceSubnet",
	}},
	"KubeletConfiguration":   {"kubelet.config.k8s.io/v1beta1", []string{"cgroupDriver"}},
	"KubeProxyConfiguration": {"kubeproxy.config.k8s.io/v1alpha1", nil},
}

// parsePatches returns the documents that the role uses, by kind. It returns what it could read with any error.
func parsePatches(role, text string) (map[string]document, error) {
	patches, err := yamldoc.Parse(configAttribute, text)
	errs := []error{err}
	byKind := map[string]document{}
	for _, patch := range patches {
		name, _ := patch["kind"].(string)
		kind, known := patchableKinds[name]
		if !known || byKind[name] != nil {
			errs = append(errs, problem.At(configAttribute, "A document's kind is missing, unknown or repeated",
				"Give at most one each of InitConfiguration, JoinConfiguration, ClusterConfiguration, KubeletConfiguration and KubeProxyConfiguration, with `---` between them."))
			continue
		}
		if version, given := patch["apiVersion"]; given && version != kind.apiVersion {
			errs = append(errs, problem.At(configAttribute, "A document is for another API version", "Write %s for %s.", name, kind.apiVersion))
		}
		for _, path := range kind.owned {
			if yamldoc.Sets(patch, path) {
				errs = append(errs, problem.At(configAttribute, "A field cannot be patched", "%s's %s follows from the other arguments, the secrets or the node. Remove it.", name, path))
			}
		}
		delete(patch, "kind")
		delete(patch, "apiVersion")
		byKind[name] = patch
	}
	switch role {
	case distro.Image:
		byKind = nil
	case distro.Worker: // It takes the rest from the cluster.
		delete(byKind["JoinConfiguration"], "controlPlane")
		byKind = map[string]document{"JoinConfiguration": byKind["JoinConfiguration"]}
	}
	return byKind, errors.Join(errs...)
}

// kinds are the documents of a configuration.
var kinds = []string{"InitConfiguration", "JoinConfiguration", "ClusterConfiguration", "KubeletConfiguration", "KubeProxyConfiguration"}

// mostFindings keeps a document that is wrong throughout from filling the screen.
const mostFindings = 20

// checkDocuments refuses what would fail a first boot, given the documents by kind. It only warns of
// a key that a later Kubernetes may have. minor is Kubernetes' minor version, or 0 if unknown.
// No message quotes a value, which may be a secret.
func checkDocuments(ctx context.Context, documents map[string]document, minor int) error {
	var errs []error
	for _, kind := range slices.Sorted(maps.Keys(documents)) {
		var f findings
		f.walk(kind, kind, documents[kind])
		for _, fault := range f.faults[:min(len(f.faults), mostFindings)] {
			errs = append(errs, problem.At(configAttribute, "A node could not start with this configuration", "%s", fault))
		}
		for _, key := range f.unknownKeys[:min(len(f.unknownKeys), mostFindings)] {
			if minor == 0 || minor > newestMinor {
				problem.Warn(ctx, problem.At(configAttribute, "A key of "+kind+" is not known", "%s The provider knows the keys of Kubernetes up to 1.%d.", key, newestMinor))
			} else {
				errs = append(errs, problem.At(configAttribute, "kubeadm would refuse a key", "%s", key))
			}
		}
	}
	return errors.Join(errs...)
}

// textOf is false for what is not a text, is empty, or has a placeholder that the guest fills in.
func textOf(value any) (string, bool) {
	text, _ := value.(string)
	return text, text != "" && !strings.Contains(text, "{{")
}

func listOf(value any) []any {
	list, _ := value.([]any)
	return list
}

// checkValues finds the values of the right type that kubeadm, the kubelet or the API server refuse.
func (f *findings) checkValues(at, typeName string, fields map[string]any) {
	switch typeName {
	case "Arg":
		if _, hasValue := fields["value"]; fields["name"] == "" || fields["name"] == nil && hasValue {
			f.fault(at, "needs a name")
		}
		name, _ := textOf(fields["name"])
		if value, _ := fields["value"].(string); strings.Contains(at, "kubeletExtraArgs") {
			if why := kube.InvalidKubeletFlagReason(name, value); why != "" {
				f.fault(at, "%s", why)
			}
		}
	case "Taint":
		key, _ := fields["key"].(string)
		value, _ := fields["value"].(string)
		effect, _ := fields["effect"].(string)
		if !strings.Contains(key+value, "{{") && !kube.IsTaint(key, value, effect) {
			f.fault(at, "needs the key and value of a label, and the effect NoSchedule, PreferNoSchedule or NoExecute")
		}
	case "NodeRegistrationOptions":
		if policy, plain := textOf(fields["imagePullPolicy"]); plain && !slices.Contains([]string{"Always", "IfNotPresent", "Never"}, policy) {
			f.fault(at+".imagePullPolicy", "must be Always, IfNotPresent or Never")
		}
		ignored := listOf(fields["ignorePreflightErrors"])
		isAll := func(check any) bool { return strings.EqualFold(fmt.Sprint(check), "all") }
		if slices.ContainsFunc(ignored, isAll) && len(slices.DeleteFunc(slices.Clone(ignored), isAll)) > 0 {
			f.fault(at+".ignorePreflightErrors", `cannot name checks beside "all"`)
		}
	case "APIEndpoint":
		if address, plain := textOf(fields["advertiseAddress"]); plain && netutils.ParseIPSloppy(address) == nil {
			f.fault(at+".advertiseAddress", "must be an IP address")
		}
		if port, _ := fields["bindPort"].(float64); port < 0 || port > 65535 {
			f.fault(at+".bindPort", "must be from 1 to 65535")
		}
	case "Networking":
		if domain, plain := textOf(fields["dnsDomain"]); plain && validation.IsDNS1123Subdomain(domain) != nil {
			f.fault(at+".dnsDomain", "must be a domain name in lower case, without a final dot")
		}
	case "APIServer", "LocalEtcd":
		for _, key := range []string{"certSANs", "serverCertSANs", "peerCertSANs"} {
			for i, item := range listOf(fields[key]) {
				if name, plain := textOf(item); plain && !isCertificateName(name) {
					f.fault(fmt.Sprintf("%s.%s[%d]", at, key, i), "must be an IP address or a DNS name, with no scheme, port or prefix length")
				}
			}
		}
	}
}

func isCertificateName(name string) bool {
	return validation.IsDNS1123Subdomain(strings.TrimPrefix(strings.ToLower(name), "*.")) == nil || netutils.ParseIPSloppy(name) != nil
}
