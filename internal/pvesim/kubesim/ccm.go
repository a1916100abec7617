package kubesim

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Uninitialized is the key of the taint that a Node keeps until a cloud controller manager lifts it.
const Uninitialized = "node.cloudprovider.kubernetes.io/uninitialized"

// SetCCMDown stops or starts the cloud controller manager. Nodes that wait for it keep their taint meanwhile.
func (k *Kubelets) SetCCMDown(down bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.ccmDown = down
	k.requestSync()
}

// ccmCanRun is false when the cluster has pods of Proxmox's CCM and none is Ready. Without any,
// it is taken to run elsewhere, so that a test need not download its manifest.
func ccmCanRun(pods []corev1.Pod) bool {
	installed := false
	for i := range pods {
		if slices.ContainsFunc(pods[i].Spec.Containers, isCCM) {
			if PodReady(&pods[i]) {
				return true
			}
			installed = true
		}
	}
	return !installed
}

func isCCM(container corev1.Container) bool {
	return slices.Contains(container.Args, "--cloud-provider=proxmox")
}

// initialise does to a new Node what Proxmox's CCM does, once it has found the VM by its UUID.
func initialise(node *corev1.Node, kubelet kubelet) {
	if !strings.EqualFold(node.Status.NodeInfo.SystemUUID, kubelet.vm.UUID) || !removeTaint(node, Uninitialized) {
		return
	}
	instance := kubelet.disk.Instance
	node.Spec.ProviderID = cmp.Or(node.Spec.ProviderID, instance.ProviderID)
	for key, value := range map[string]string{
		corev1.LabelTopologyRegion: instance.Region, "topology.proxmox.sinextra.dev/region": instance.Region,
		corev1.LabelTopologyZone: kubelet.vm.Host, "topology.proxmox.sinextra.dev/zone": kubelet.vm.Host,
		corev1.LabelInstanceTypeStable: instance.Type,
	} {
		if value != "" {
			metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
		}
	}
}
