package kubesim

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// noCNIMessage is in a real kubelet's words, over containerd.
const noCNIMessage = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady " +
	"message:Network plugin returns error: cni plugin not initialized"

// PlayNoCNI leaves every Node not Ready until a CNI is installed on it. Call it before the first boot.
func (k *Kubelets) PlayNoCNI() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.noCNI = true
}

// hasCNI needs k.mu held.
func (k *Kubelets) hasCNI(d *disk) bool {
	return d.cniInstalled || !k.noCNI && !k.ownCNIOff && !d.OwnCNIOff
}

// noteCNIs marks the disks to which a pod has written a CNI's configuration. It stays when the pod
// goes. It needs k.mu held.
func (k *Kubelets) noteCNIs(pods []corev1.Pod) {
	for i := range pods {
		pod := &pods[i]
		if kubelet := k.byName[pod.Spec.NodeName]; kubelet.running && PodReady(pod) && slices.ContainsFunc(pod.Spec.Volumes, isCNIFolder) {
			kubelet.disk.cniInstalled = true
		}
	}
}

// isCNIFolder knows /etc/cni/net.d, and the folder of that name below a distribution's own data.
func isCNIFolder(volume corev1.Volume) bool {
	return volume.HostPath != nil && strings.Contains(volume.HostPath.Path, "/etc/cni")
}
