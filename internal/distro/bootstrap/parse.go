package bootstrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro/routing"
)

// oldestMinor is the first release whose kubeadm reads v1beta4.
const oldestMinor = 31

// node is a Spec that was checked, in one spelling, and without what its role does not use.
type node struct {
	Spec
	unknown              problem.Unknown
	minor                int
	taints               []taint
	kubeadmPatches       map[string]document
	k3sPatch             document
	userData, vendorData []byte
	external             *routing.Network
}

// parse goes on past every fault, and so returns a node with any error.
func parse(ctx context.Context, spec Spec, unknown problem.Unknown) (*node, error) {
	n := &node{Spec: spec, unknown: unknown}
	var userErr, vendorErr error
	n.userData, userErr = cloudinit.Normalize(spec.UserData)
	n.vendorData, vendorErr = cloudinit.Normalize(spec.VendorData)
	err := errors.Join(blame("user_data", userErr), blame("vendor_data", vendorErr))
	switch n.Distribution {
	case Custom:
		if err == nil && n.userData == nil && n.vendorData == nil && !unknown.Has("vendor_data") {
			err = problem.At("user_data", "A custom node needs its data", "Give the file that joins the node to its cluster, as user_data or vendor_data.")
		}
		return n, errors.Join(n.checkRole(), err, n.refuseUnused(), n.parseExternal())
	case Kubeadm, K3s:
		err = errors.Join(n.checkRole(), err, n.refuseUnused(), n.refuseForeign(), n.parseVersion(), n.parseNetworks(), n.parseSources())
	default: // It may turn out to be custom, which ignores the version, the networks and the sources.
		n.PodCIDR, n.ServiceCIDR, n.APIVIP = "", "", ""
		err = errors.Join(problem.At("distribution", "The distribution is not known",
			`Use "kubeadm", "k3s" or "custom". Talos takes its configuration from the Talos provider.`), n.checkRole(), err)
	}
	err = errors.Join(err, n.parseExternal(), n.checkLabels(), n.parseTaints(), n.checkNTP(), n.parseKubeadmConfig(), n.parseK3sConfig())
	if n.checkRole() == nil && n.Role != "" {
		n.dropUnused()
	}
	return n, errors.Join(err, n.checkForGuest(ctx))
}

func (n *node) checkRole() error {
	needed := n.Distribution == Kubeadm || n.Distribution == K3s
	if !slices.Contains([]string{ControlPlane, Worker, Image}, n.Role) && (needed || n.Role != "") {
		return problem.At("role", "The role is not known", `Use "control-plane", "worker", or "image" for a template's preparation.`)
	}
	return nil
}

func (n *node) refuseForeign() error {
	if !cloudinit.IsTalosOrIgnition(n.userData) {
		return nil
	}
	return problem.At("user_data", "The user data is not for cloud-init",
		`A Talos or Ignition configuration cannot be merged with %s's bootstrap. Use distribution = "custom".`, n.Distribution)
}

// refuseUnused refuses what would be dropped without a word.
func (n *node) refuseUnused() error {
	custom := n.Distribution == Custom
	const theirs = "Set it where the join file is made, and remove it here."
	var errs []error
	for _, input := range []struct {
		attribute string
		unused    bool
		fix       string
	}{
		{"labels", custom && len(n.Labels) > 0, theirs},
		{"taints", custom && len(n.Taints) > 0, theirs},
		{"ntp", custom && len(n.NTP) > 0, theirs},
		{"vendor_data", !custom && n.vendorData != nil, "Put it in user_data, which is merged with the bootstrap."},
		{"kubeadm_config", n.Distribution != Kubeadm && strings.TrimSpace(n.KubeadmConfig) != "", "Remove it."},
		{"k3s_config", n.Distribution != K3s && strings.TrimSpace(n.K3sConfig) != "", "Remove it."},
	} {
		if input.unused {
			errs = append(errs, problem.At(input.attribute, "The setting would have no effect",
				"With distribution = %q nothing reads %s. %s", n.Distribution, input.attribute, input.fix))
		}
	}
	return errors.Join(errs...)
}

// dropUnused lets one set of arguments serve every role: what a role does not use reaches neither
// its guest nor its revision.
func (n *node) dropUnused() {
	if n.Role != ControlPlane {
		n.APIVIP, n.PodCIDR, n.ServiceCIDR, n.Schedulable = "", DefaultPodCIDR, DefaultServiceCIDR, false
		if n.Distribution == K3s {
			n.ImageRepository = "" // Agents learn it from the servers.
		}
	}
	if n.APIVIP == "" && (n.Role != Image || n.Distribution != Kubeadm) {
		n.KubeVIPImage = ""
	}
	if n.Role == Image {
		n.Labels, n.taints, n.ExternalCloudProvider, n.kubeadmPatches, n.k3sPatch = nil, nil, false, nil, nil
	}
}

var versionPattern = regexp.MustCompile(`^v?1\.([1-9]\d{0,2})\.(0|[1-9]\d{0,2})(\+k3s[1-9]\d?)?$`)

func (n *node) parseVersion() error {
	const attribute = "kubernetes_version"
	match := versionPattern.FindStringSubmatch(strings.TrimSpace(n.KubernetesVersion))
	if match == nil || match[3] != "" && n.Distribution != K3s {
		return problem.At(attribute, "The Kubernetes version is missing or not valid",
			`Name one release in full, such as "1.34.3". There is no default. For k3s, "1.34.3+k3s2" names a later build.`)
	}
	if n.minor, _ = strconv.Atoi(match[1]); n.minor < oldestMinor {
		return problem.At(attribute, "The Kubernetes version is too old", "Use 1.%d or later.", oldestMinor)
	}
	n.KubernetesVersion = fmt.Sprintf("v1.%s.%s", match[1], match[2])
	if n.Distribution == K3s {
		n.KubernetesVersion += cmp.Or(match[3], "+k3s1")
	}
	return nil
}

func blame(attribute string, err error) error {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return problem.At(attribute, p.Summary, "%s", p.Detail)
	}
	return err
}
