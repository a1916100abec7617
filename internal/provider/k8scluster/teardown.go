package k8scluster

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-log/tflog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/rollout"
)

// setTeardown writes to this run and to the VMs' marks, and returns the Nodes that it covers.
func (r *clusterResource) setTeardown(ctx context.Context, m model, on bool) ([]string, error) {
	names := m.nodeNames()
	// A cluster of other providers' VMs needs no Proxmox settings.
	if nodes, err := r.Connections.Nodes(); err == nil {
		ours, err := nodes.SetTeardown(ctx, m.Name.ValueString(), on)
		if err != nil {
			return nil, err
		}
		names = append(names, ours...)
	} else if errors.Is(err, connection.ErrUnknown) {
		return nil, err
	}
	r.Connections.Gates().SetTeardown(names, on)
	return names, nil
}

func (r *clusterResource) declareTeardown(ctx context.Context, m model) error {
	if !m.tearsDown() {
		return nil
	}
	names, err := r.setTeardown(ctx, m, true)
	if err != nil {
		return err
	}
	if m.NodeNames.IsNull() {
		names = nil
	} else if len(names) == 0 {
		return nil
	}
	client, err := r.client(ctx, m)
	if err == nil {
		// No later run comes back to this, so a server that answered gets a second try.
		if err = rollout.DeclareTeardown(ctx, client, m.Name.ValueString(), names); errors.As(err, new(*apierrors.StatusError)) {
			err = rollout.DeclareTeardown(ctx, client, m.Name.ValueString(), names)
		}
	}
	if err != nil && ctx.Err() == nil {
		// The API server may be gone already, which is one of the things that a teardown is for.
		tflog.Info(ctx, "The teardown could not be noted on the Nodes", map[string]any{"reason": err.Error()})
		return nil
	}
	return err
}

func (r *clusterResource) endTeardown(ctx context.Context, m model) error {
	if !m.tearsDown() {
		return nil
	}
	names, err := r.setTeardown(ctx, m, false)
	if err != nil {
		return err
	}
	client, err := r.readyClient(ctx, m)
	if err != nil {
		return err
	}
	return rollout.EndTeardown(ctx, client, m.Name.ValueString(), names)
}

func (r *clusterResource) permitTeardown(ctx context.Context, m model) error {
	nodes, _ := r.Connections.Nodes() // Without Proxmox there are no marks to write.
	if nodes == nil {
		return nil
	}
	needs, err := nodes.TeardownNeeds(ctx, m.nodeNames())
	if err != nil {
		return err
	}
	return r.Connections.Permit(ctx, "declare the teardown of "+m.Name.ValueString(), needs...)
}
