package rollout

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-pve/internal/client/kube"
)

func patchNode(ctx context.Context, client *kube.Client, name string, patch []byte) error {
	_, err := client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
	return err
}

// annotate sets an annotation to a JSON value, or removes it with null.
func annotate(ctx context.Context, client *kube.Client, node, key, value string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, key, value)
	return patchNode(ctx, client, node, patch)
}
