package bootstrap

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// revision names what the user meant. A change to it rebuilds nodes, so it takes nothing from the
// rendered text or the secrets, and an input that is unset adds nothing. Never rename a key here.
func (n *node) revision() string {
	meaning := map[string]string{"distribution": n.Distribution, "user_data": string(n.userData), "vendor_data": string(n.vendorData)}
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
	for kind, patch := range n.kubeadmPatches {
		if len(patch) > 0 {
			meaning["kubeadm_config."+kind] = toJSON(patch)
		}
	}
	if len(n.k3sPatch) > 0 {
		meaning["k3s_config"] = toJSON(n.k3sPatch)
	}
	sum := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(meaning)) {
		if value := meaning[key]; value != "" {
			sum.Write(fmt.Appendf(nil, "%s %d %s\n", key, len(value), value))
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}

func unless(value, unset string) string {
	if value == unset {
		return ""
	}
	return value
}
