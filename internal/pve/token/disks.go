package token

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
)

// Disks says on which VMs the CSI driver may change disks.
//
// A token gets only what its user has too. So the tokens keep their ACL on the whole pool, and the
// user alone is granted VM by VM. Proxmox deletes such an ACL with its VM.
type Disks string

// The default is OnWorkers once the cluster has both roles, and OnAll until then: control planes
// without workers run the pods, and VMs that were made in another way carry no mark.
const (
	OnWorkers Disks = "workers"
	OnNodes   Disks = "nodes"
	OnAll     Disks = "all"
)

// candidate is a VM that the user holds an ACL on, or might have to.
type candidate struct {
	// role is empty for a VM that is no node of the cluster.
	role mark.Role
	// hasVolumes is true if a disk of another owner is attached, as the driver's are.
	hasVolumes bool
	// unreadable is true if its host is down, and unlisted if it is gone or hidden.
	unreadable, unlisted bool
	granted, inPool      bool
}

// grant decides on one VM. One that runs no pods keeps what it has while it is unreadable or has
// volumes, since the driver could not detach them. Such a grant is provisional.
func (c candidate) grant(disks Disks, onAllVMs bool) (wanted, provisional bool) {
	switch has := c.granted || onAllVMs && c.inPool; {
	case c.unlisted:
		return false, false
	case c.role == mark.Worker, c.role == mark.ControlPlane && disks == OnNodes:
		return c.granted || c.inPool, false
	default:
		kept := has && (c.unreadable || c.hasVolumes)
		return kept, kept
	}
}

// diskGrants is the outcome for all VMs. Its zero value leaves the user its ACL on the whole pool.
type diskGrants struct {
	perVM            bool
	vms, provisional []int
	// withdrawn are the control planes that the driver reaches now, and will not.
	withdrawn []int
}

func decideDisks(disks Disks, onAllVMs bool, candidates map[int]candidate) (g diskGrants) {
	some := func(test func(candidate) bool) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(candidates)), test)
	}
	hasRole := func(role mark.Role) bool { return some(func(c candidate) bool { return c.role == role }) }
	hasBothRoles := hasRole(mark.Worker) && hasRole(mark.ControlPlane)
	alreadyPerVM := !onAllVMs && some(func(c candidate) bool { return c.granted })
	if disks == "" && (hasBothRoles || alreadyPerVM) {
		disks = OnWorkers
	}
	if g.perVM = disks == OnWorkers || disks == OnNodes; !g.perVM {
		return g
	}
	for _, id := range slices.Sorted(maps.Keys(candidates)) {
		c := candidates[id]
		wanted, provisional := c.grant(disks, onAllVMs)
		if wanted {
			g.vms = append(g.vms, id)
		} else if c.role == mark.ControlPlane && (onAllVMs || c.granted) {
			g.withdrawn = append(g.withdrawn, id)
		}
		if provisional {
			g.provisional = append(g.provisional, id)
		}
	}
	return g
}

func vmPath(id int) string { return "/vms/" + strconv.Itoa(id) }

// grantedVM returns 0 for an entry that is not the user's own on one VM.
func (c *comparison) grantedVM(entry proxmox.ACL) int {
	text, onVM := strings.CutPrefix(string(entry.Path), "/vms/")
	if !onVM || c.spec.Addon != CSI || string(entry.Subject) != c.spec.User || string(entry.Role) != c.spec.Role {
		return 0
	}
	id, _ := strconv.Atoi(text)
	return id
}

func coversVMs(path string) bool {
	return path == "/" || path == "/vms" || strings.HasPrefix(path, "/pool/")
}

func (c *comparison) hasACLOnAllVMs() bool {
	return slices.ContainsFunc(c.acls, func(e proxmox.ACL) bool {
		return c.ownsACL(e) && string(e.Subject) == c.spec.User && coversVMs(string(e.Path))
	})
}

// observeDisks follows observe. Unless thorough, it takes a VM with a lasting grant for a worker,
// which spares a refresh a request for each.
func (a *account) observeDisks(ctx context.Context, thorough bool) error {
	if a.disks = (diskGrants{}); a.spec.Addon != CSI || a.spec.Replication || a.spec.Disks == OnAll {
		return nil
	}
	listing, err := a.api.Listing(ctx)
	if err != nil {
		return err
	}
	candidates := map[int]candidate{}
	for _, entry := range a.acls {
		if id := a.grantedVM(entry); id != 0 {
			candidates[id] = candidate{granted: true, unlisted: true}
		}
	}
	if a.mark != nil { // An ACL goes with its VM, as when a node is destroyed during an update. That is no drift.
		a.mark.Provisional = slices.DeleteFunc(a.mark.Provisional, func(id int) bool { return !candidates[id].granted })
	}
	for id, guest := range listing.Guests {
		inPool := a.spec.Pool == "" || guest.Pool == a.spec.Pool || slices.Contains(a.formerPools, "/pool/"+guest.Pool)
		c := candidate{granted: candidates[id].granted, inPool: inPool}
		switch {
		case !c.granted && (!c.inPool || guest.Container || guest.Template):
			continue
		case c.granted && !thorough && a.mark != nil && !slices.Contains(a.mark.Provisional, id):
			c.role = mark.Worker
		case !listing.Online(guest.Host):
			c.unreadable = true
		case !guest.Container:
			if err := a.readCandidate(ctx, guest, &c); err != nil {
				return err
			}
		}
		candidates[id] = c
	}
	if err := a.keepHiddenVMs(ctx, candidates); err != nil {
		return err
	}
	a.disks = decideDisks(a.spec.Disks, a.hasACLOnAllVMs(), candidates)
	return nil
}

func (a *account) readCandidate(ctx context.Context, guest proxmox.Guest, c *candidate) error {
	config, err := a.api.VMConfig(ctx, proxmox.VM{Host: guest.Host, ID: guest.ID})
	if c.unreadable = proxmox.IsNotOnHost(err) || proxmox.IsHostDown(err) || a.refusedSinceGone(ctx, guest.ID, err); c.unreadable {
		return nil
	}
	if cluster, role := mark.Membership(config.Next["description"], guest.ID); cluster == a.spec.nodeCluster() {
		c.role = role
	}
	c.hasVolumes = slices.ContainsFunc(config.Current.Drives(), func(d proxmox.Drive) bool {
		return d.IsDisk() && d.Owner() != 0 && d.Owner() != guest.ID
	})
	return err
}

// refusedSinceGone tells whether a request about a VM was refused because a scale-down has just destroyed it.
// What a pool lends its members ends with them, so Proxmox then answers that a privilege is missing.
func (a *account) refusedSinceGone(ctx context.Context, id int, err error) bool {
	if id == 0 || !proxmox.IsForbidden(err) {
		return false
	}
	listing, err := a.api.Listing(ctx)
	if err != nil {
		return false
	}
	_, listed := listing.Guests[id]
	return !listed
}

// keepHiddenVMs leaves the ACL of a VM that the credentials could not see even if it were there.
func (a *account) keepHiddenVMs(ctx context.Context, candidates map[int]candidate) error {
	for id, c := range candidates {
		if !c.unlisted {
			continue
		}
		held, err := a.api.Permissions(ctx, vmPath(id))
		if err != nil {
			return err
		}
		if !held[vmPath(id)].Has("VM.Audit") {
			candidates[id] = candidate{granted: true, unreadable: true}
		}
	}
	return nil
}

// userPaths is where the user holds the role, apart from single VMs.
func (c *comparison) userPaths() []string {
	paths := c.paths()
	if !c.disks.perVM {
		return paths
	}
	if slices.Contains(paths, "/") {
		return []string{"/storage"}
	}
	return slices.DeleteFunc(paths, coversVMs)
}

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
