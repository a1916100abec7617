package rollout_test

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/cluster/drainer"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

func TestARemovalLooksForLocalVolumesBeforeAndAfterItsDrain(t *testing.T) {
	c := start(t)
	m := c.boot("w-1")
	hostPath := corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/srv"}}}
	c.Deployment("cache", 1, kubeenv.WithClaim("early"))
	c.Claim("early", hostPath)
	_, err := m.retire(t.Context(), patient)
	wantText(t, err, "Local volumes on w-1 would be erased", "default/early")
	m.wantInService()
	expect.NoError(t, c.Client.AppsV1().Deployments(kubeenv.Namespace).Delete(t.Context(), "cache", metav1.DeleteOptions{}))
	c.DeleteClaim("early")

	c.Deployment("db", 1, kubeenv.WithClaim("late"))
	c.Budget("db", 1)
	// Only the pod ties this one to the node, and the drain takes the pod away.
	result := make(chan error)
	go func() {
		_, err := m.retire(t.Context(), patient)
		result <- err
	}()
	c.awaitCordon("w-1")
	c.Claim("late", hostPath)
	c.DeleteBudget("db")
	wantText(t, <-result, "Local volumes on w-1 would be erased", "default/late")
	m.wantInService()
}

func TestLocalVolumesGoOnlyWhereTheyAreGivenUpOrGone(t *testing.T) {
	c := start(t)
	boot := func(name string) *machine {
		c.LocalClaim(name, name, "/srv")
		return c.boot(name)
	}
	allowing := patient
	allowing.DeleteLocalVolumes = true
	boot("allowed").mustRetire(allowing)

	t.Setenv(drain.ForceRemovalVariable, "forced")
	boot("forced").mustRetire(patient)

	dead := boot("dead")
	c.Stop(*dead.vm.Load())
	expect.NoError(t, retire(t.Context(), c.client, dead.node(), patient, rollout.GoneMachine{}))

	// The data outlasts a Node that somebody deleted.
	c.LocalClaim("unregistered", "unregistered", "/srv")
	err := retire(t.Context(), c.client, kubenode.Identity{Name: "unregistered", UUID: dead.node().UUID}, patient, &machine{cluster: c})
	wantText(t, err, "default/unregistered")
}

func TestARebuildThatIsResumedHasNothingLeftToLose(t *testing.T) {
	c := start(t)
	up := c.boot("up")
	c.LocalClaim("on-up", "up", "/data/db")
	c.LocalClaim("on-down", "down", "/data/db")
	snapshot, err := drainer.Snapshot(t.Context(), c.client)
	expect.NoError(t, err)
	erasure := drain.Erasure{
		Rebuild: true, Kept: []string{"data"}, Resumed: true,
		Mounts: func(context.Context) ([]drain.Mount, error) { return nil, errors.New("no agent") },
	}
	expect.Equal(t, "the volumes of a node that never came back", len(erasure.Loss(t.Context(), snapshot, kubenode.Identity{Name: "down"}).Volumes), 0)
	wantText(t, erasure.Loss(t.Context(), snapshot, up.node()).Claims(), "default/on-up", "no agent")
}
