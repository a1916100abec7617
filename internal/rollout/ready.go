package rollout

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/kube"
	"terraform-provider-pve/internal/poll"
	"terraform-provider-pve/internal/problem"
)

// WaitReady waits until the API server answers and the named Nodes are Ready.
func WaitReady(ctx context.Context, client *kube.Client, names []string) error {
	return waitForNodes(ctx, client, names, true)
}

// WaitListed is WaitReady for a cluster whose CNI comes later: the Nodes need only exist.
func WaitListed(ctx context.Context, client *kube.Client, names []string) error {
	return waitForNodes(ctx, client, names, false)
}

func waitForNodes(ctx context.Context, client *kube.Client, names []string, ready bool) error {
	lacking := "the API server at " + client.Server() + " did not answer"
	err := poll.Until(ctx, func(ctx context.Context) (bool, error) {
		list, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		// An API server that is just starting refuses even its administrator until its roles exist.
		if kube.IsUnavailable(err) || apierrors.IsForbidden(err) || ctx.Err() != nil {
			return false, nil
		} else if err != nil {
			return false, client.Explain("list the Nodes", err)
		}
		var lines []string
		for _, name := range names {
			if i := slices.IndexFunc(list.Items, func(n corev1.Node) bool { return n.Name == name }); i < 0 {
				lines = append(lines, name+" had not registered")
			} else if ready && !IsReady(&list.Items[i]) {
				lines = append(lines, name+" was not Ready")
			}
		}
		lacking = strings.Join(lines, ", ")
		return len(lines) == 0, nil
	})
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return problem.At("node_names", "The cluster did not become Ready",
		"When the wait ended (%w), %s. A Node is not Ready until a CNI runs; if that comes later, tell the module so (\"Bringing your own CNI\" in the add-ons guide), "+
			"or on pve_k8s_cluster set wait_for = \"registered\". Mend that and apply again.", err, lacking)
}
