package distribution

import corev1 "k8s.io/api/core/v1"

type kubeadmConfiguration struct {
	NodeRegistration struct {
		KubeletExtraArgs []struct{ Name, Value string }
		Taints           []corev1.Taint
	}
}

func (n *Node) readKubeadm(files map[string]string) {
	controlPlane, file := files["role"] == "control-plane", "join.yaml"
	if controlPlane && n.Instance.ClusterInit == "true" {
		file = "init.yaml"
	}
	for _, configuration := range documents[kubeadmConfiguration]([]byte(files[file])) {
		for _, flag := range configuration.NodeRegistration.KubeletExtraArgs {
			n.setKubeletFlag(flag.Name, flag.Value)
		}
		n.addTaints(configuration.NodeRegistration.Taints...)
	}
	if !controlPlane {
		return
	}
	n.Labels[controlPlaneRole] = ""
	if files["schedulable"] == "" {
		n.Labels[corev1.LabelNodeExcludeBalancers] = ""
	}
}
