// Package kubevip writes the manifests of kube-vip, which announces the API server's address from the control planes.
package kubevip

import (
	"cmp"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/yamldoc"
)

// DefaultImage is for nodes that name none.
const DefaultImage = "ghcr.io/kube-vip/kube-vip:v1.2.3"

const name = "kube-vip"

var namespaced = metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceSystem}

func Image(n distro.Node) string { return cmp.Or(n.KubeVIPImage, DefaultImage) }

// podSpec announces the API address by ARP, and leaves Services to MetalLB.
func podSpec(n distro.Node, c distro.Cluster) corev1.PodSpec {
	return corev1.PodSpec{
		HostNetwork:       true,
		PriorityClassName: "system-node-critical",
		Containers: []corev1.Container{{
			Name: name, Image: Image(n), ImagePullPolicy: corev1.PullIfNotPresent, Args: []string{"manager"},
			Env: []corev1.EnvVar{
				{Name: "address", Value: n.APIVIP},
				{Name: "port", Value: strconv.Itoa(c.APIPort)},
				{Name: "vip_interface", Value: n.VIPInterface},
				{Name: "vip_subnet", Value: "32"},
				{Name: "vip_arp", Value: "true"},
				{Name: "vip_leaderelection", Value: "true"},
				{Name: "vip_nodename", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}},
				{Name: "cp_enable", Value: "true"},
				{Name: "cp_namespace", Value: metav1.NamespaceSystem},
			},
			SecurityContext: &corev1.SecurityContext{Capabilities: &corev1.Capabilities{
				Add: []corev1.Capability{"NET_ADMIN", "NET_RAW"}, Drop: []corev1.Capability{"ALL"},
			}},
		}},
	}
}

// StaticPod takes a kubeconfig from the node, whose path the guest fills in. kube-vip reaches its own node's API server as "kubernetes".
func StaticPod(n distro.Node, c distro.Cluster) string {
	spec := podSpec(n, c)
	spec.HostAliases = []corev1.HostAlias{{IP: "127.0.0.1", Hostnames: []string{"kubernetes"}}}
	spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "kubeconfig", MountPath: "/etc/kubernetes/admin.conf", ReadOnly: true}}
	spec.Volumes = []corev1.Volume{{Name: "kubeconfig", VolumeSource: corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: "{{kubeconfig}}", Type: new(corev1.HostPathFile)},
	}}}
	return manifest("v1", "Pod", corev1.Pod{ObjectMeta: namespaced, Spec: spec})
}

// DaemonSet is for a distribution that applies manifests itself. It tolerates everything, since joins would otherwise wait for the CCM.
func DaemonSet(n distro.Node, c distro.Cluster) string {
	spec, labels := podSpec(n, c), map[string]string{"app.kubernetes.io/name": name}
	spec.ServiceAccountName = name
	// Containers outlive the distribution's service. Through the kubernetes Service, a server that has stopped or left etcd would
	// renew its lease at another and keep the address. That Service also needs kube-proxy.
	spec.Containers[0].Env = append(spec.Containers[0].Env,
		corev1.EnvVar{Name: "KUBERNETES_SERVICE_HOST", Value: "127.0.0.1"},
		corev1.EnvVar{Name: "KUBERNETES_SERVICE_PORT", Value: strconv.Itoa(c.APIPort)})
	spec.NodeSelector = map[string]string{distro.ControlPlaneRole: "true"}
	spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	const rbac = "rbac.authorization.k8s.io/v1"
	clusterWide := metav1.ObjectMeta{Name: name}
	account := []rbacv1.Subject{{Kind: "ServiceAccount", Name: name, Namespace: metav1.NamespaceSystem}}
	return manifest("v1", "ServiceAccount", corev1.ServiceAccount{ObjectMeta: namespaced}) +
		manifest(rbac, "ClusterRole", rbacv1.ClusterRole{ObjectMeta: clusterWide, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"get", "list", "watch", "update", "patch"}},
			{APIGroups: []string{""}, Resources: []string{"services", "pods"}, Verbs: []string{"get", "list", "watch"}},
			{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"get", "list", "watch", "create", "update"}},
		}}) +
		manifest(rbac, "ClusterRoleBinding", rbacv1.ClusterRoleBinding{
			ObjectMeta: clusterWide, Subjects: account, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name},
		}) +
		manifest("apps/v1", "DaemonSet", appsv1.DaemonSet{ObjectMeta: namespaced, Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		}})
}

func manifest(apiVersion, kind string, object any) string {
	return "---\n" + yamldoc.Encode(object, yamldoc.Document{"apiVersion": apiVersion, "kind": kind, "status": nil})
}
