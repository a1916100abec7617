package bootstrap

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// meaning is what the user meant. A change to it rebuilds nodes, so it takes nothing from the
// rendered text or the secrets, and an input that is unset adds nothing. Never rename a key here.
func (n *node) meaning() map[string]string {
	meaning := map[string]string{"distribution": n.Distribution, "user_data": gist(n.userData), "vendor_data": gist(n.vendorData)}
	if n.Distribution != Custom {
		maps.Copy(meaning, map[string]string{
			"role":                    n.Role,
			"kubernetes_version":      n.KubernetesVersion,
			"api_vip":                 n.APIVIP,
			"pod_cidr":                unless(n.PodCIDR, DefaultPodCIDR),
			"service_cidr":            unless(n.ServiceCIDR, DefaultServiceCIDR),
			"labels":                  strings.Join(n.labelList(), ","),
			"taints":                  strings.Join(taintList(n.taints), ","),
			"ntp":                     strings.Join(slices.Sorted(slices.Values(n.NTP)), ","),
			"schedulable":             unless(fmt.Sprint(n.Schedulable), "false"),
			"external_cloud_provider": unless(fmt.Sprint(n.ExternalCloudProvider), "false"),
			"image_repository":        n.ImageRepository,
			"kube_vip_image":          n.KubeVIPImage,
			// package_repository is left out: the same packages from elsewhere make the same node.
		})
	}
	meaning["external"] = n.externalMeaning()
	for kind, patch := range n.kubeadmPatches {
		if len(patch) > 0 {
			meaning["kubeadm_config."+kind] = toJSON(patch)
		}
	}
	if len(n.k3sPatch) > 0 {
		meaning["k3s_config"] = toJSON(n.k3sPatch)
	}
	maps.DeleteFunc(meaning, func(_, value string) bool { return value == "" })
	return meaning
}

func revision(meaning map[string]string) string {
	sum := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(meaning)) {
		sum.Write(fmt.Appendf(nil, "%s %d %s\n", key, len(meaning[key]), meaning[key]))
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}

// revisionInputs is the meaning by argument, which puts kubeadm_config's documents under one name.
func revisionInputs(meaning map[string]string) map[string]string {
	inputs := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(meaning)) {
		argument, kind, _ := strings.Cut(key, ".")
		inputs[argument] += kind + meaning[key]
	}
	return inputs
}

func unless(value, unset string) string {
	if value == unset {
		return ""
	}
	return value
}

// gist is a cloud-config without its comments and layout, and any other data as it is.
func gist(data []byte) string {
	header, _, _ := strings.Cut(string(data), "\n")
	var config yaml.Node
	if strings.TrimSpace(header) != "#cloud-config" || yaml.Unmarshal(data, &config) != nil {
		return string(data)
	}
	var out strings.Builder
	for _, top := range config.Content {
		writeGist(&out, top)
	}
	return out.String()
}

func writeGist(out *strings.Builder, n *yaml.Node) {
	mark := map[yaml.Kind]string{yaml.MappingNode: "map", yaml.SequenceNode: "list", yaml.AliasNode: "alias", yaml.ScalarNode: "text"}[n.Kind]
	if n.Style&yaml.TaggedStyle != 0 {
		mark = n.Tag
	} else if n.Kind == yaml.ScalarNode && n.Style == 0 {
		mark = "plain" // cloud-init reads no and "no" differently.
	}
	fmt.Fprintf(out, "%s&%s %d %d %s\n", mark, n.Anchor, len(n.Content), len(n.Value), n.Value)
	for _, child := range n.Content {
		writeGist(out, child)
	}
}
