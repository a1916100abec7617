package forecast

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/drain"
)

// Withdrawal is an edit that takes away a CSI driver's way to some volumes.
type Withdrawal struct {
	// What ends the sentence "Volumes in use need …", and Keep names the input to put back.
	What, Keep string
	Needs      func(*corev1.CSIPersistentVolumeSource) bool
	// The driver's Secret holds User, unless the driver works with other credentials than these.
	Namespace, Secret, User string
}

const withdrawalTimeout = 20 * time.Second

// Withdraw refuses the edit if a cluster that stays has volumes that need what goes. Credentials
// know no cluster, so whichever is planned last, they or one of its nodes, gets the error.
func (f *Forecast) Withdraw(ctx context.Context, w Withdrawal) error {
	f.mu.Lock()
	f.withdrawals = append(f.withdrawals, w)
	clients := f.running
	f.mu.Unlock()
	return errors.Join(lists.Map(clients, func(client *kube.Client) error { return w.check(ctx, client) })...)
}

// NoteRunning is for a cluster that exists and stays, which none does in a destroy. It sends no request
// unless the plan withdraws something.
func (f *Forecast) NoteRunning(ctx context.Context, client *kube.Client) error {
	if client == nil {
		return nil
	}
	f.mu.Lock()
	if slices.ContainsFunc(f.running, func(known *kube.Client) bool { return known.Server() == client.Server() }) {
		f.mu.Unlock()
		return nil
	}
	f.running = append(f.running, client)
	withdrawals := f.withdrawals
	f.mu.Unlock()
	return errors.Join(lists.Map(withdrawals, func(w Withdrawal) error { return w.check(ctx, client) })...)
}

func (w Withdrawal) check(ctx context.Context, client *kube.Client) error {
	ctx, cancel := context.WithTimeout(ctx, withdrawalTimeout)
	defer cancel()
	volumes, err := client.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return problem.Refuse("", "Cannot tell whether volumes need "+w.What,
			"%w\n\nPlan again when the cluster answers, or keep %s until then.", client.Explain("list the PersistentVolumes", err), w.Keep)
	}
	claims := drain.ClaimsOf(volumes.Items, w.Needs)
	if len(claims) == 0 || w.superseded(ctx, client) {
		return nil
	}
	return problem.Refuse("", "Volumes in use need "+w.What,
		"Without it the driver can no longer attach, grow or delete the volumes of these claims:\n  - %s\n\n"+
			"Keep %s, or move their data and delete the claims first.", strings.Join(claims, "\n  - "), w.Keep)
}

// superseded tells that the driver has other credentials. A missing Secret does not show that,
// since a driver that Helm installed may have a Secret of another name.
func (w Withdrawal) superseded(ctx context.Context, client *kube.Client) bool {
	secret, err := client.CoreV1().Secrets(w.Namespace).Get(ctx, w.Secret, metav1.GetOptions{})
	if err != nil {
		return false
	}
	for _, value := range secret.Data {
		if strings.Contains(string(value), w.User) {
			return false
		}
	}
	return true
}
