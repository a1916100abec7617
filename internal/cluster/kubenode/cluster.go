package kubenode

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"terraform-provider-pve/internal/client/kube"
)

// TryList lists the Nodes with a single attempt.
func TryList(ctx context.Context, client *kube.Client) ([]corev1.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, ProbeTimeout)
	defer cancel()
	list, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// ListIfAllowed lists the Nodes through a short outage. It returns none if the credentials may not list them.
func ListIfAllowed(ctx context.Context, client *kube.Client) (nodes []corev1.Node, err error) {
	h := Handle{Client: client, OutageLimit: MaxOutage}
	err = h.Retry(ctx, "list the Nodes", func(ctx context.Context) (err error) {
		if nodes, err = TryList(ctx, client); apierrors.IsForbidden(err) {
			return nil
		}
		return err
	})
	return nodes, err
}

// ClusterUID is the UID of the namespace kube-system, which lives as long as its cluster. It is empty
// unless the API server gives it at once.
func ClusterUID(ctx context.Context, client *kube.Client) string {
	if client == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, ProbeTimeout)
	defer cancel()
	namespace, err := client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	return string(namespace.UID)
}

// ServerVersion is empty unless the API server gives it at once.
func ServerVersion(ctx context.Context, client *kube.Client) string {
	if client == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, ProbeTimeout)
	defer cancel()
	var info version.Info
	body, err := client.CoreV1().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil || json.Unmarshal(body, &info) != nil {
		return ""
	}
	return info.GitVersion
}
