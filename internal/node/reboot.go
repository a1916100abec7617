package node

import (
	"context"

	"terraform-provider-pve/internal/pve/mark"
)

func (r rolling) reboot(ctx context.Context) error {
	m := r.machine
	wasDown := m.Roll().Down
	down, err := r.drain(ctx, mark.Reboot)
	if err == nil {
		err = r.turn.MoveEtcdLeader(ctx)
	}
	if err == nil {
		err = m.EditMark(ctx, func(mk *mark.Node) { mk.Roll = down })
	}
	if err != nil {
		return r.restoreUnlessDown(ctx, wasDown, err)
	}
	return m.Restart(ctx, down)
}
