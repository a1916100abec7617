package etcdmember

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/etcd"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/quorum"
)

const maxControllerWait = 5 * time.Minute

// DialsEtcd reports whether the members come from etcd itself, so that leaving needs no API server.
func (m Membership) DialsEtcd() bool { return m.client != nil }

// MoveLeader hands etcd's leadership to another member, if this one has it and etcd can be dialled.
func (m Membership) MoveLeader(ctx context.Context) error {
	if m.client == nil || m.Self == nil {
		return nil
	}
	return m.client.MoveLeaderOff(ctx, m.Members, *m.Self)
}

// Leave takes the member out while its VM still runs. It does nothing for the last member, or where there
// is no way to: the caller has checked that. timeout limits the wait for a distribution's controller.
func (m Membership) Leave(ctx context.Context, node *kubenode.Handle, timeout time.Duration) error {
	if m.Self == nil || m.Last() || m.Guessed || m.controller != nil && node.Client == nil {
		return nil
	}
	node.Log(ctx, "Leaving etcd")
	if m.controller != nil {
		return m.leaveByAnnotation(ctx, node, min(maxControllerWait, timeout))
	}
	err := m.client.Remove(ctx, m.Self.ID, func(now etcd.Members) error { return quorum.CheckRemove(now, *m.Self) })
	if _, explained := errors.AsType[*problem.Problem](err); err != nil && !explained && ctx.Err() == nil {
		return problem.New(node.Name+" could not leave etcd", "%w. Its VM keeps running. Check the other members and run again.", err)
	}
	return err
}

// leaveByAnnotation asks the distribution's own controller, and waits for its confirmation.
func (m Membership) leaveByAnnotation(ctx context.Context, node *kubenode.Handle, timeout time.Duration) error {
	request := m.controller.RemoveAnnotation
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := wait.Until(limited, func(ctx context.Context) (left bool, err error) {
		left = true
		err = node.With(ctx, "annotate", func(ctx context.Context, found *corev1.Node) error {
			// The controller resets the request when it finds the confirmation of an earlier member.
			if left = !m.controller.IsEtcdMember(found); left || found.Annotations[request] == "true" {
				return nil
			}
			return kubenode.Annotate(ctx, node.Client, found.Name, request, `"true"`)
		})
		return left, err
	})
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		return problem.New(node.Name+" could not leave etcd",
			"Its Node has %s=true, and %s has not confirmed. Its VM keeps running. Look at the servers' logs and run again.", request, m.controller.Title)
	}
	return err
}
