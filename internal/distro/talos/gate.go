package talos

import (
	"context"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/kube"
)

// AwaitSteady returns once an API server has been ready, with its etcd, at every poll for
// the whole of steady. One answer would not do: Talos restarts it some time after it accepts a configuration.
func AwaitSteady(ctx context.Context, client *kube.Client, steady time.Duration) error {
	var since time.Time
	last := "It was ready, but not for long enough"
	err := wait.Until(ctx, func(ctx context.Context) (bool, error) {
		if err := client.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
			if since = (time.Time{}); ctx.Err() == nil {
				last = "Its last failure: " + err.Error()
			}
			return false, nil
		}
		if since.IsZero() {
			since = time.Now()
		}
		return time.Since(since) >= steady, nil
	})
	if err != nil {
		return problem.New("The API server at "+client.Server()+" is not steadily ready",
			"%w. %s. The nodes after this one keep their configuration. See `talosctl health` and `talosctl dmesg`, then correct or undo the edit and apply again.", err, last)
	}
	return nil
}
