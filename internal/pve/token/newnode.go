package token

import (
	"context"
	"errors"
	"slices"
	"time"

	"terraform-provider-pve/internal/client/proxmox"
)

// noCSIUser has the clients whose Proxmox showed no CSI user to grant a node to, since this run
// last wrote an account. It spares each further node the question. writing guards it.
var noCSIUser = map[*proxmox.Client]bool{}

type grantScope struct {
	api           *proxmox.Client
	cluster, pool string
}

// lastRound has when the last successful round of grants began. A round grants every node that
// exists by then, so the creates that were waiting for it need none of their own. writing guards it.
var lastRound = map[grantScope]time.Time{}

// GrantNewNode lets the CSI drivers of a cluster reach a node's VM before it boots. The node cannot
// depend on the token for that: a blocked drain would then hold back the token's rotation.
func GrantNewNode(ctx context.Context, api *proxmox.Client, cluster, pool string) error {
	asked, nodes := time.Now(), grantScope{api, cluster, pool}
	writing.Lock()
	defer writing.Unlock()
	if noCSIUser[api] || lastRound[nodes].After(asked) {
		return nil
	}
	began := time.Now()
	err := grantNodes(ctx, api, cluster, pool)
	if err == nil {
		lastRound[nodes] = began
	}
	return err
}

func grantNodes(ctx context.Context, api *proxmox.Client, cluster, pool string) error {
	comments, err := api.UserComments(ctx)
	noCSIUser[api] = err == nil
	errs := []error{err}
	for user, comment := range comments {
		m := parseMark(comment)
		if m == nil || m.Addon != CSI || m.Unclaimed || m.Disks == OnAll {
			continue
		}
		noCSIUser[api] = false
		spec := m.spec(user)
		if slices.Contains(m.Paths, "/pool/"+pool) {
			spec.Pool = pool
		}
		if spec.nodeCluster() == cluster && !spec.Replication && (spec.Pool == "" || spec.Pool == pool) {
			errs = append(errs, retryIfReplyLost(func() error {
				return newAccount(api, spec, Record{Owner: m.Owner}).grantDisks(ctx)
			}))
		}
	}
	return errors.Join(errs...)
}

func (a *account) grantDisks(ctx context.Context) error {
	if err := a.observe(ctx); err != nil || a.mark == nil {
		return err
	}
	if err := a.observeDisks(ctx, false); err != nil || !a.disks.perVM {
		return err
	}
	var steps []step
	if m := a.interimMark(); m.String() != a.mark.String() {
		steps = append(steps, a.writeMark(m))
	}
	steps = append(steps, a.userGrantSteps()...)
	// The first node of the second role limits a default account to single VMs. All else is for the token's own apply.
	for _, entry := range a.acls {
		if a.spec.Disks == "" && a.ownsACL(entry) && string(entry.Subject) == a.spec.User && coversVMs(string(entry.Path)) {
			steps = append(steps, a.revokeStep(entry, a.privileges()))
		}
	}
	return runAll(ctx, steps)
}
