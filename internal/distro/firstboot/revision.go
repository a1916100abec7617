package firstboot

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"terraform-provider-pve/internal/distro"
)

// revisionInputs are what the user asked for. A change to them rebuilds nodes, so they take nothing from the
// rendered text or the secrets, and an input that is unset adds nothing. Never change a key or a form here.
func (n *node) revisionInputs() map[string]string {
	inputs := map[string]string{"distribution": n.spec.Distribution, "user_data": withoutLayout(n.userData), "vendor_data": withoutLayout(n.vendorData)}
	if !n.isCustom() {
		maps.Copy(inputs, n.boot.RevisionInputs)
		maps.Copy(inputs, map[string]string{
			"role":                    n.Role,
			"kubernetes_version":      "v" + n.Version.String(),
			"api_vip":                 n.APIVIP,
			"pod_cidr":                omitDefault(n.PodCIDR, DefaultPodCIDR),
			"service_cidr":            omitDefault(n.ServiceCIDR, DefaultServiceCIDR),
			"labels":                  strings.Join(n.Labels, ","),
			"taints":                  strings.Join(distro.TaintStrings(n.Taints), ","),
			"ntp":                     strings.Join(slices.Sorted(slices.Values(n.spec.NTP)), ","),
			"schedulable":             omitDefault(fmt.Sprint(n.Schedulable), "false"),
			"external_cloud_provider": omitDefault(fmt.Sprint(n.ExternalCloudProvider), "false"),
			"image_repository":        n.ImageRepository,
			"kube_vip_image":          n.KubeVIPImage,
			"ipv6":                    n.ipv6Input(),
			// package_repository is left out: the same packages from elsewhere make the same node.
		})
	}
	maps.Copy(inputs, n.siteInputs())
	if n.external != nil {
		inputs["external"] = fmt.Sprintf("%s via %s", n.external.Subnet, n.external.Gateway)
	}
	if n.hasExternalVIP() {
		inputs["external"] += " vip " + n.external.VIP.String()
	}
	maps.DeleteFunc(inputs, func(_, value string) bool { return value == "" })
	return inputs
}

func revision(inputs map[string]string) string {
	sum := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(inputs)) {
		sum.Write(fmt.Appendf(nil, "%s %d %s\n", key, len(inputs[key]), inputs[key]))
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}

// byArgument puts the documents of a distribution's configuration together under its name.
func byArgument(inputs map[string]string) map[string]string {
	joined := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(inputs)) {
		argument, kind, _ := strings.Cut(key, ".")
		joined[argument] += kind + inputs[key]
	}
	return joined
}

func omitDefault(value, byDefault string) string {
	if value == byDefault {
		return ""
	}
	return value
}

// withoutLayout is a cloud-config without its comments and layout, and any other data as it is.
func withoutLayout(data []byte) string {
	header, _, _ := strings.Cut(string(data), "\n")
	var config yaml.Node
	if strings.TrimSpace(header) != "#cloud-config" || yaml.Unmarshal(data, &config) != nil {
		return string(data)
	}
	var out strings.Builder
	for _, top := range config.Content {
		writeCanonical(&out, top)
	}
	return out.String()
}

func writeCanonical(out *strings.Builder, n *yaml.Node) {
	mark := map[yaml.Kind]string{yaml.MappingNode: "map", yaml.SequenceNode: "list", yaml.AliasNode: "alias", yaml.ScalarNode: "text"}[n.Kind]
	if n.Style&yaml.TaggedStyle != 0 {
		mark = n.Tag
	} else if n.Kind == yaml.ScalarNode && n.Style == 0 {
		mark = "plain" // cloud-init reads no and "no" differently.
	}
	fmt.Fprintf(out, "%s&%s %d %d %s\n", mark, n.Anchor, len(n.Content), len(n.Value), n.Value)
	for _, child := range n.Content {
		writeCanonical(out, child)
	}
}
