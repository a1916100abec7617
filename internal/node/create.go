package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/ownership"
	"terraform-provider-pve/internal/pve/seedupload"
)

// Create makes a node, or resumes the one that an interrupted run left. Once the VM exists it
// returns the node, whatever failed afterwards.
func (s *Service) Create(ctx context.Context, spec Spec, reach Reach) (_ *Node, err error) {
	line := s.lineup(spec.Cluster)
	defer line.attend(spec, spec.mayInitialise())()
	if err := cmp.Or(line.failure(spec), s.awaitVersionFit(ctx, spec, reach)); err != nil {
		return nil, err
	}
	if err := s.checkFounding(ctx, spec, reach); err != nil {
		return nil, err
	}
	done := reach.Cluster.NoteStarting(ctx, spec.KubernetesName())
	defer func() { done(err) }()
	b := &build{service: s, spec: spec, claim: ownership.NewClaim(), part: spec.firstPart()}
	err = b.obtain(ctx)
	if b.machine == nil {
		defer s.ledger.release(b.entry)
		return b.unseenClone(ctx, err), err
	}
	n := &Node{Spec: spec, Record: newRecord()}
	n.Record.Applied = spec.Layout
	n.Record.rebase(spec, b.site.template.fingerprint())
	if err == nil {
		err = b.complete(ctx, n, reach)
	}
	if err != nil {
		b.handOver(ctx)
	}
	// Nothing is pending on a VM that was configured before it started.
	b.machine.config.Current = b.machine.config.Next
	if err == nil {
		_ = s.trackMTUsNow(ctx, n, b.machine) // The next refresh makes up for it.
	}
	n.observe(b.machine)
	return n, err
}

// build is one create in flight.
type build struct {
	service *Service
	spec    Spec
	claim   string
	survey  *survey
	site    *site
	entry   *resident
	machine *Machine
	// booted tells that a resumed VM had got as far as running.
	booted bool
	failed bool
	part   part
}

// obtain ends with a VM of ours, new or left over, and a host booked for it.
func (b *build) obtain(ctx context.Context) (err error) {
	s := b.service
	if _, err = s.connections.Region(ctx); err != nil { // Fail before there is a VM.
		return err
	}
	if err := s.awaitOldClones(ctx, b.spec); err != nil {
		return err
	}
	if b.survey, err = s.survey(ctx, b.spec, nil); err != nil {
		return err
	}
	residents, err := s.census(ctx, b.survey.listing)
	if err != nil {
		return err
	}
	leftover, err := b.findLeftover(ctx, residents)
	if err != nil {
		return err
	}
	if b.spec.Role == ControlPlane {
		s.endHeadless(ctx, b.spec.clusterRef(), residents)
	}
	own := namesakes(residents, b.spec)
	residents = slices.DeleteFunc(residents, func(r resident) bool {
		return slices.ContainsFunc(own, func(o resident) bool { return o.id == r.id })
	})
	if b.entry, b.site, err = s.ledger.reserve(ctx, b.survey, residents, b.spec); err != nil {
		return err
	}
	if err := cmp.Or(b.checkClaims(ctx), s.checkSnippetAccess(ctx, b.spec, b.site)); err != nil {
		return err
	}
	if leftover != nil {
		return b.resume(ctx, leftover)
	}
	tflog.Info(ctx, "Cloning", map[string]any{"node": b.spec.Name, "host": b.site.host.Name})
	return b.clone(ctx)
}

// complete takes the VM from a bare clone to a running node. Each step is safe to repeat.
func (b *build) complete(ctx context.Context, n *Node, reach Reach) error {
	m := b.machine
	n.Record.Snippets = b.snippetPlaces()
	if cloned := b.service.connections.Cloned; cloned != nil {
		cloned(ctx, b.spec)
	}
	if err := b.firewall(ctx); err != nil {
		return err
	}
	if b.spec.leads() {
		return b.completeInTurn(ctx, n, reach)
	}
	if err := b.beforeBoot(ctx, b.unprotect, b.travel, b.configure, b.growBootDisk); err != nil {
		return err
	}
	if b.spec.Started {
		if err := m.startUnasked(ctx); err != nil {
			return fmt.Errorf("starting VM %d: %w", m.at.ID, err)
		}
		if err := b.service.awaitBoot(ctx, m, n, reach); err != nil {
			return err
		}
	}
	return b.finish(ctx)
}

// beforeBoot runs steps that a resumed VM is past if it has booted.
func (b *build) beforeBoot(ctx context.Context, steps ...func(context.Context) error) error {
	if b.booted {
		return nil
	}
	return inOrder(ctx, steps...)
}

// inOrder stops at the first step that fails.
func inOrder(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *build) mark(id int) mark {
	var uploads seedupload.List
	if b.machine != nil {
		uploads = b.machine.uploadsLeft()
	}
	return mark{
		ID: id, Claim: b.claim, Unfinished: true, Template: b.site.template.ID, Uploads: uploads,
		Distribution: b.spec.Bootstrap.Distribution, Version: b.spec.Bootstrap.Version, Part: b.part,
	}.describing(b.spec)
}

// unprotect lifts what the template passed on, which would forbid removing its cloud-init drive.
func (b *build) unprotect(ctx context.Context) error {
	if !b.machine.config.Next.Protected() {
		return nil
	}
	if err := b.machine.set(ctx, proxmox.Settings{"protection": ""}); err != nil {
		return err
	}
	return b.machine.reload(ctx)
}

// configure writes the hardware and the cloud-init data in one request.
func (b *build) configure(ctx context.Context) error {
	m := b.machine
	hardware := b.service.withVNetMTU(ctx, b.spec, m.at.Host, m.config.Next).firstHardware(b.survey.listing, m.config.Next, m.at.ID)
	shaped := maps.Clone(m.config.Next)
	maps.Copy(shaped, hardware)
	if b.spec.Firewall != nil {
		maps.Copy(hardware, unfilteredNICs(shaped))
	}
	media, err := b.deliver(ctx, shaped)
	defer m.eraseUploads(ctx)
	if err != nil {
		return err
	}
	err = m.edit(ctx, func() (proxmox.Settings, error) {
		settings, err := m.dataDiskSettings(b.survey.listing, nil, b.spec.DataDisks)
		maps.Copy(settings, hardware)
		maps.Copy(settings, media.settings(m))
		if b.part != "" { // With the seed, so that the mark tells what the guest will read.
			settings["description"] = b.mark(m.at.ID).after("")
		}
		return settings, err
	})
	if err != nil {
		return fmt.Errorf("configuring VM %d: %w", m.at.ID, err)
	}
	return m.freeUnused(ctx, media.stale)
}

func (b *build) growBootDisk(ctx context.Context) error {
	return b.machine.sizeBootDisk(ctx, b.spec.DiskMiB)
}

// finish marks the VM as known to a state. Protection comes last, so that a failed create can be destroyed.
func (b *build) finish(ctx context.Context) error {
	done := b.mark(b.machine.at.ID)
	done.Unfinished, done.Failed = false, b.failed
	settings := proxmox.Settings{"description": done.after(valueOr(b.spec.Description, ""))}
	if valueOr(b.spec.Protection, false) {
		settings["protection"] = "1"
	}
	return b.machine.set(ctx, settings)
}

// handOver marks a failed VM as finished too: it goes into state as tainted, so no later create
// should resume it. If this fails, the claim keeps that state from deleting the resumed VM.
func (b *build) handOver(ctx context.Context) {
	ctx, cancel := afterwards(ctx)
	defer cancel()
	b.spec.Protection, b.failed = nil, true
	if err := b.machine.reload(ctx); err == nil {
		_ = b.unprotect(ctx) // The destroy says how to lift it.
		err = b.finish(ctx)
		tflog.Debug(ctx, "Handed over a failed VM", map[string]any{"vm_id": b.machine.at.ID, "marked": err == nil})
	}
}

// afterwards gives tidying up half a minute of its own, and a few seconds after Ctrl-C or a timeout.
func afterwards(ctx context.Context) (context.Context, context.CancelFunc) {
	return wait.ForCleanup(ctx, 30*time.Second)
}

func valueOr[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}
