package bootstrap

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"terraform-provider-pve/internal/base/problem"
)

func (n *node) parseNetworks() error {
	// Each node takes a /24 of the pods' network.
	pods, podErr := n.parseRange("pod_cidr", &n.PodCIDR, DefaultPodCIDR, 8, 24)
	services, serviceErr := n.parseRange("service_cidr", &n.ServiceCIDR, DefaultServiceCIDR, 12, 28)
	var overlapErr error
	if pods.Overlaps(services) {
		overlapErr = problem.At("pod_cidr", "The pods' and the services' networks overlap", "%s and %s share addresses. Move pod_cidr or service_cidr.", pods, services)
	}
	return errors.Join(podErr, serviceErr, overlapErr, n.parseVIP(pods, services))
}

// parseRange gives a network its one spelling. One that is unknown or invalid holds no address.
func (n *node) parseRange(attribute string, text *string, byDefault string, widest, narrowest int) (netip.Prefix, error) {
	prefix, err := parseCIDR(attribute, cmp.Or(*text, byDefault), widest, narrowest)
	if err != nil || n.unknown.Has(attribute) {
		*text = ""
		return netip.Prefix{}, err
	}
	*text = prefix.String()
	return prefix, nil
}

func (n *node) parseVIP(ranges ...netip.Prefix) error {
	if n.APIVIP == "" {
		return nil
	}
	vip, err := netip.ParseAddr(strings.TrimSpace(n.APIVIP))
	if err != nil || !vip.Is4() {
		return problem.At("api_vip", "The API address is not valid", `Give a free IPv4 address of the nodes' network without a prefix length, such as "10.0.0.10".`)
	}
	for _, inner := range ranges {
		if inner.Contains(vip) {
			return problem.At("api_vip", "The API address is inside a network of the cluster",
				"The nodes' network must lie outside %s. Set pod_cidr and service_cidr to ranges that you do not use.", inner)
		}
	}
	n.APIVIP = vip.String()
	return nil
}

func parseCIDR(attribute, text string, widest, narrowest int) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
	if err != nil || !prefix.Addr().Is4() || prefix.Bits() < widest || prefix.Bits() > narrowest {
		return prefix, problem.At(attribute, "The network is not valid", "Give one IPv4 network in CIDR form, from /%d to /%d.", widest, narrowest)
	}
	if prefix != prefix.Masked() {
		return prefix, problem.At(attribute, "The network is not valid", "%s is an address within a network. Write %s.", prefix, prefix.Masked())
	}
	return prefix, nil
}

func (n *node) checkNTP() error {
	var errs []error
	for i, server := range n.NTP {
		address, err := netip.ParseAddr(server)
		isName := validation.IsDNS1123Subdomain(strings.ToLower(strings.TrimSuffix(server, "."))) == nil
		if !isName && (err != nil || address.Zone() != "") {
			errs = append(errs, problem.At(fmt.Sprintf("ntp[%d]", i), "The time server is not valid", "Give one host name or address in each item, with no options."))
		}
	}
	return errors.Join(errs...)
}

var (
	imagePattern = regexp.MustCompile(`^[a-zA-Z0-9][\w.-]*(:\d+)?(/[a-z0-9][\w.-]*)*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?$`)
	// repositoryPattern is an image's name up to its last slash.
	repositoryPattern = regexp.MustCompile(`^[a-zA-Z0-9][\w.-]*(:\d+)?(/[a-z0-9][\w.-]*)*$`)
	// mirrorPattern has no room for a password, which would reach the guest's logs.
	mirrorPattern = regexp.MustCompile(`^https?://[\w.-]+(:\d+)?(/[\w.:%+~-]+)*$`)
)

func (n *node) parseSources() error {
	n.ImageRepository, n.PackageRepository = strings.TrimRight(n.ImageRepository, "/"), strings.TrimRight(n.PackageRepository, "/")
	var errs []error
	switch {
	case n.ImageRepository == "":
	case !repositoryPattern.MatchString(n.ImageRepository):
		errs = append(errs, problem.At("image_repository", "The image repository is not valid", `Give a registry with no scheme or tag, such as "registry.example.com/k8s".`))
	case n.Distribution == K3s && strings.Contains(n.ImageRepository, "/"):
		errs = append(errs, problem.At("image_repository", "k3s takes a registry without a path",
			"Give the host alone, or write /etc/rancher/k3s/registries.yaml in user_data."))
	}
	if n.KubeVIPImage != "" && !imagePattern.MatchString(n.KubeVIPImage) {
		errs = append(errs, problem.At("kube_vip_image", "The image is not valid", "Give a name and a tag or digest, such as %q.", DefaultKubeVIPImage))
	}
	if n.PackageRepository != "" && !mirrorPattern.MatchString(n.PackageRepository) {
		errs = append(errs, problem.At("package_repository", "The package repository is not valid",
			`Give an http or https URL with no password or query, such as "https://mirror.example.com/k8s".`))
	}
	return errors.Join(errs...)
}

// packageURL is the directory that holds this version's packages or release files.
func (n *node) packageURL() string {
	if n.Distribution == K3s {
		return cmp.Or(n.PackageRepository, "https://github.com/k3s-io/k3s/releases/download") + "/" + strings.Replace(n.KubernetesVersion, "+", "%2B", 1) + "/"
	}
	return fmt.Sprintf("%s/core:/stable:/v1.%d/deb/", cmp.Or(n.PackageRepository, "https://pkgs.k8s.io"), n.minor)
}
