package firstboot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/webproxy"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/version"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/distro/kubevip"
	"terraform-provider-pve/internal/distro/oidc"
	"terraform-provider-pve/internal/distro/routing"
)

// oldestMinor is the first release of Kubernetes whose configuration formats are all supported.
const oldestMinor = 31

// node is a Spec that was checked.
type node struct {
	distro.Node
	spec Spec
	// installer is nil and boot is empty for a custom node, and while the distribution is not known.
	installer            distro.Installer
	boot                 distro.FirstBoot
	userData, vendorData []byte
	external             *routing.Network
	// givenProxy has only the user's own exceptions, and issuer stays for the roles that have no OIDC.
	givenProxy webproxy.Proxy
	issuer     *oidc.Issuer
}

func (n *node) isCustom() bool { return n.spec.Distribution == distro.Custom }

// parse goes on past every fault, and so returns a node with any error.
func parse(ctx context.Context, spec Spec, unknown problem.Unknown) (*node, error) {
	n := &node{spec: spec, installer: all.FindInstaller(spec.Distribution), Node: distro.Node{
		Role: spec.Role, APIVIP: spec.APIVIP, VIPInterface: "{{interface}}",
		Schedulable: spec.Schedulable, ExternalCloudProvider: spec.ExternalCloudProvider, Unknown: unknown,
	}}
	roleErr, dataErr := n.checkRole(), n.parseOwnData()
	if n.isCustom() {
		return n, errors.Join(roleErr, dataErr, n.refuseUnused(), n.parseExternal(), n.parseProxy())
	}
	var err error
	if n.installer != nil {
		err = errors.Join(roleErr, dataErr, n.refuseUnused(), n.requireCloudInit(), n.parseVersion(), n.parseNetworks(), n.parseSources())
	} else { // It may turn out to be custom, which ignores the version, the networks and the sources.
		n.APIVIP = ""
		err = errors.Join(unknownDistribution(), roleErr, dataErr)
	}
	err = errors.Join(err, n.parseExternal(), n.parseLabels(), n.parseTaints(), n.checkNTP(), n.parseSite())
	if roleErr == nil && n.Role != "" {
		n.dropUnused()
	}
	return n, errors.Join(err, n.parseForDistribution(ctx))
}

func unknownDistribution() error {
	quoted := lists.Map(append(all.Names(all.Installers()), distro.Custom), strconv.Quote)
	return problem.At("distribution", "The distribution is not known", "Use %s. Talos takes its configuration from the Talos provider.", all.Join(quoted, "or"))
}

// parseForDistribution checks every distribution's configuration, since the node's may not be known yet.
func (n *node) parseForDistribution(ctx context.Context) error {
	var errs []error
	if n.installer != nil {
		errs = append(errs, n.installer.AdjustNode(&n.Node))
	}
	for _, installer := range all.Installers() {
		facts := installer.Facts()
		boot, err := installer.FirstBoot(ctx, n.Node, n.spec.Configs[facts.ConfigAttribute])
		if facts.Name == n.spec.Distribution {
			n.boot = boot
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (n *node) parseOwnData() error {
	var userErr, vendorErr error
	n.userData, userErr = cloudinit.Normalize(n.spec.UserData)
	n.vendorData, vendorErr = cloudinit.Normalize(n.spec.VendorData)
	if err := errors.Join(blame("user_data", userErr), blame("vendor_data", vendorErr)); err != nil {
		return err
	}
	if n.isCustom() && n.userData == nil && n.vendorData == nil && !n.Unknown.Has("vendor_data") {
		return problem.At("user_data", "A custom node needs its data", "Give the file that joins the node to its cluster, as user_data or vendor_data.")
	}
	return nil
}

func (n *node) checkRole() error {
	required := n.installer != nil
	if !slices.Contains([]string{distro.ControlPlane, distro.Worker, distro.Image}, n.Role) && (required || n.Role != "") {
		return problem.At("role", "The role is not known", `Use "control-plane", "worker", or "image" for a template's preparation.`)
	}
	return nil
}

func (n *node) requireCloudInit() error {
	if !cloudinit.IsTalosOrIgnition(n.userData) {
		return nil
	}
	return problem.At("user_data", "The user data is not for cloud-init",
		`A Talos or Ignition configuration cannot be merged with %s's bootstrap. Use distribution = "custom".`, n.spec.Distribution)
}

// refuseUnused refuses the settings that would be silently ignored.
func (n *node) refuseUnused() error {
	var errs []error
	refuse := func(attribute string, given bool, fix string) {
		if given {
			errs = append(errs, problem.At(attribute, "The setting would have no effect", "With distribution = %q nothing reads %s. %s", n.spec.Distribution, attribute, fix))
		}
	}
	if n.isCustom() {
		const setElsewhere = "Set it where the join file is made, and remove it here."
		refuse("labels", len(n.spec.Labels) > 0, setElsewhere)
		refuse("taints", len(n.spec.Taints) > 0, setElsewhere)
		refuse("ntp", len(n.spec.NTP) > 0, setElsewhere)
		refuse("registries", len(n.spec.Registries) > 0, setElsewhere)
		refuse("oidc", n.spec.OIDC != nil, "Set it where the control planes are made, and remove it here.")
		refuse("ipv6", n.spec.IPv6 != nil, setElsewhere)
	} else {
		refuse("vendor_data", n.vendorData != nil, "Put it in user_data, which is merged with the bootstrap.")
	}
	for _, installer := range all.Installers() {
		if other := installer.Facts(); other.Name != n.spec.Distribution {
			refuse(other.ConfigAttribute, strings.TrimSpace(n.spec.Configs[other.ConfigAttribute]) != "", "Remove it.")
		}
	}
	return errors.Join(errs...)
}

// dropUnused lets one set of arguments serve every role: what a role does not use reaches neither
// its guest nor its revision.
func (n *node) dropUnused() {
	if n.Role != distro.ControlPlane {
		n.APIVIP, n.PodCIDR, n.ServiceCIDR, n.Schedulable = "", DefaultPodCIDR, DefaultServiceCIDR, false
		n.OIDC = nil
		if n.IPv6 != nil {
			n.IPv6 = &distro.IPv6{}
		}
	}
	if n.Role == distro.Image {
		n.Labels, n.Taints, n.ExternalCloudProvider, n.IPv6 = nil, nil, false, nil
	} else if n.APIVIP == "" {
		n.KubeVIPImage = ""
	}
}

// parseVersion takes a distribution's first build where the version names none.
func (n *node) parseVersion() error {
	const attribute = "kubernetes_version"
	text, buildLabel := strings.TrimSpace(n.spec.KubernetesVersion), n.installer.Facts().BuildLabel
	v, _ := version.Parse(text)
	if !all.VersionPattern.MatchString(text) || v.Build > 0 && v.BuildLabel != buildLabel {
		return problem.At(attribute, "The Kubernetes version is missing or not valid", `Name one release in full, such as "1.34.3". There is no default.%s`, buildExamples())
	}
	if buildLabel != "" && v.Build == 0 {
		v.BuildLabel, v.Build = buildLabel, 1
	}
	if n.Version = v; v.Minor < oldestMinor {
		return problem.At(attribute, "The Kubernetes version is too old", "Use 1.%d or later.", oldestMinor)
	}
	return nil
}

func buildExamples() (text string) {
	for _, installer := range all.Installers() {
		if facts := installer.Facts(); facts.BuildLabel != "" {
			text += fmt.Sprintf(` For %s, "1.34.3+%s2" names a later build.`, facts.Title, facts.BuildLabel)
		}
	}
	return text
}

// blame points a problem at an attribute.
func blame(attribute string, err error) error {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return problem.At(attribute, p.Summary, "%s", p.Detail)
	}
	return err
}

func (n *node) parseLabels() error {
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(n.spec.Labels)) {
		n.Labels = append(n.Labels, key+"="+n.spec.Labels[key])
		if err := distro.CheckLabel(key, n.spec.Labels[key]); err != nil {
			errs = append(errs, err)
		} else if !kube.NodeMayLabel(key) {
			errs = append(errs, problem.At(distro.LabelAttribute(key), "A node may not give itself this label",
				"The kubelet would refuse to start. Give it only to labels of pve_k8s_node_vm, which sets it through the Kubernetes API."))
		}
	}
	return errors.Join(errs...)
}

func (n *node) parseTaints() (err error) {
	n.Taints, err = distro.ParseTaints(n.spec.Taints)
	return err
}

var (
	imagePattern = regexp.MustCompile(`^[a-zA-Z0-9][\w.-]*(:\d+)?(/[a-z0-9][\w.-]*)*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?$`)
	// repositoryPattern is an image's name up to its last slash.
	repositoryPattern = regexp.MustCompile(`^[a-zA-Z0-9][\w.-]*(:\d+)?(/[a-z0-9][\w.-]*)*$`)
	// mirrorPattern has no room for a password, which would reach the guest's logs.
	mirrorPattern = regexp.MustCompile(`^https?://[\w.-]+(:\d+)?(/[\w.:%+~-]+)*$`)
)

func (n *node) parseSources() error {
	n.ImageRepository, n.PackageRepository = strings.TrimRight(n.spec.ImageRepository, "/"), strings.TrimRight(n.spec.PackageRepository, "/")
	n.KubeVIPImage = n.spec.KubeVIPImage
	var errs []error
	if n.ImageRepository != "" && !repositoryPattern.MatchString(n.ImageRepository) {
		n.ImageRepository = "" // The distribution is not to refuse it a second time.
		errs = append(errs, problem.At("image_repository", "The image repository is not valid", `Give a registry with no scheme or tag, such as "registry.example.com/k8s".`))
	}
	if n.KubeVIPImage != "" && !imagePattern.MatchString(n.KubeVIPImage) {
		errs = append(errs, problem.At("kube_vip_image", "The image is not valid", "Give a name and a tag or digest, such as %q.", kubevip.DefaultImage))
	}
	if n.PackageRepository != "" && !mirrorPattern.MatchString(n.PackageRepository) {
		errs = append(errs, problem.At("package_repository", "The package repository is not valid",
			`Give an http or https URL with no password or query, such as "https://mirror.example.com/k8s".`))
	}
	return errors.Join(errs...)
}
