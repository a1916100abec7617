// Package template builds VM templates from images, keeps a copy wherever one is wanted, and removes old ones.
// On local storage each host gets a copy of its own, and on shared storage one serves all.
//
// Read Apply first (apply.go). It finds the copies that exist (existing.go), decides which to keep and where to
// build (plan.go), fetches the image and builds (create.go), optionally boots the VM once
// (prepare.go), and only then removes what is no longer wanted (retire.go). Plan does the first two steps.
// Before either, Spec.ContentAfter decides whether the ref changes (content.go).
package template

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"time"

	"terraform-provider-pve/internal/base/webproxy"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/image"
	"terraform-provider-pve/internal/pve/placement"
)

// DefaultIDs are the 9000s, where people keep templates and nodes never go by default.
var DefaultIDs = placement.IDRange{From: 9000, To: 9998}

// The values of Spec.Download, which says who fetches a URL. With neither, Proxmox does unless it cannot or should not.
const (
	ByProxmox  = "proxmox"
	ByProvider = "provider"
)

// Spec is the template that is wanted.
type Spec struct {
	Name string
	// Content is the digest in the ref, from Spec.ContentAfter, as planned.
	Content               string
	Image                 image.Source
	Download              string
	Storage, ImageStorage string
	Hosts                 []string
	Pool, Bridge          string
	VLAN                  int
	DiskGiB               int64
	IDRange               *placement.IDRange
	Firmware              Firmware
	Prepare               *Preparation
}

// Preparation configures the one boot that a template can get before it is converted.
type Preparation struct {
	UserData         []byte
	Revision         string
	Address, Gateway string
	DNS              []string
	Proxy            *webproxy.Proxy
	Timeout          time.Duration
	KeepOnFailure    bool
}

// Digest identifies what a clone's disk will hold, and how it boots. Each input is left out when unset, so that one added in a later
// release outdates no node.
func (s Spec) Digest(ctx context.Context) (string, error) {
	identity, err := s.Image.Identity(ctx)
	if err != nil {
		return "", err
	}
	return s.digestWith(identity), nil
}

func (s Spec) digestWith(identity string) string {
	text := fmt.Appendf(nil, "image=%q\n", identity)
	if s.DiskGiB != 0 {
		text = fmt.Appendf(text, "disk_gib=%d\n", s.DiskGiB)
	}
	if p := s.Prepare; p != nil && p.Revision != "" {
		text = fmt.Appendf(text, "revision=%q\n", p.Revision)
	} else if p != nil {
		text = fmt.Appendf(text, "user_data=%q\n", p.UserData)
	}
	text = append(text, s.Firmware.digestLines()...)
	return fmt.Sprintf("%.6x", sha256.Sum256(text))
}

func (s Spec) fetchedByProvider() bool {
	_, compressed := s.Image.Named()
	return s.Image.URL == nil || s.Download == ByProvider || compressed || s.Download == "" && s.Image.MayHoldSecret()
}

// fileContent is the content type of the storage that takes the image.
func (s Spec) fileContent() string {
	if s.Image.IsISO() {
		return "iso"
	}
	return "import"
}

// filePrefix begins the name of each file of this template and no other, since no name has an underscore.
func filePrefix(name string) string { return "pve-k8s-template_" + name + "_" }

// filename differs with the checksum, so that a verified ISO never takes the place of one that VMs have attached.
func (s Spec) filename(format image.Format) string {
	return filePrefix(s.Name) + s.inputs() + "." + string(format)
}

// hardware returns the settings that a Kubernetes node needs, with default sizes.
func (s Spec) hardware() proxmox.Settings {
	settings := proxmox.Settings{
		"name": s.Name, "ostype": "l26", "cores": "2", "memory": "2048", "balloon": "0", "cpu": "x86-64-v2-AES",
		"scsihw": "virtio-scsi-single", "serial0": "socket", "net0": s.attach(proxmox.ParseProperties("virtio")),
		// Proxmox would have each node upgrade its packages at first boot.
		"ipconfig0": "ip=dhcp", "ciupgrade": "0",
	}
	s.Firmware.addSettings(settings)
	// Only a prepared image is known to have the agent. Otherwise each node decides.
	if s.Prepare != nil {
		settings["agent"] = "1"
	}
	return settings
}

func (s Spec) bridge() string { return cmp.Or(s.Bridge, "vmbr0") }

func (s Spec) attach(nic proxmox.Properties) string {
	tag := ""
	if s.VLAN != 0 {
		tag = strconv.Itoa(s.VLAN)
	}
	return nic.With("bridge", s.bridge()).With("tag", tag).String()
}
