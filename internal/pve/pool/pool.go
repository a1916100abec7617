// Package pool creates, changes and deletes Proxmox resource pools.
package pool

import (
	"context"
	"encoding/hex"
	"fmt"
	"path"
	"regexp"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
)

const (
	attempts      = 4
	membersListed = 10
)

func retryLostReply(ctx context.Context, write func(context.Context) error) error {
	attempt := 0
	return wait.Until(ctx, func(ctx context.Context) (bool, error) {
		attempt++
		err := write(ctx)
		if attempt < attempts && proxmox.IsOutcomeUnknown(err) {
			return false, nil
		}
		return true, err
	})
}

// Create never takes over a pool that exists.
func Create(ctx context.Context, api *proxmox.Client, name, comment string) error {
	// Only if the pool was absent before can one that is found after a lost reply be ours.
	existing, err := api.Pool(ctx, name)
	if err != nil {
		return err
	}
	if existing != nil {
		return alreadyExists(name)
	}
	replyLost := false
	err = retryLostReply(ctx, func(ctx context.Context) error {
		err := api.CreatePool(ctx, name, comment)
		replyLost = replyLost || proxmox.IsOutcomeUnknown(err)
		if err == nil || !replyLost {
			return err
		}
		if found, _ := api.Pool(ctx, name); found != nil && SameComment(found.Comment, comment) && len(found.Members) == 0 {
			return nil
		}
		return err
	})
	switch parent := path.Dir(name); {
	case proxmox.Says(err, "already exists"):
		return alreadyExists(name)
	case proxmox.Says(err, "parent '"):
		return problem.At("name", "The pool "+parent+" does not exist",
			"%s can only be created inside it. Add a pve_pool for %s, and build this name from its name so that it is created first.", name, parent)
	case proxmox.Says(err, "must start with a letter"):
		return problem.At("name", "Proxmox refuses the pool name "+name, "This release wants a letter first. Begin %q with one.", path.Base(name))
	}
	return err
}

func alreadyExists(name string) error {
	return problem.At("name", "The pool "+name+" already exists",
		"It may be someone else's, so it is left alone. If it is not yours, choose another name. %s",
		problem.ImportHint("pve_pool", name))
}

// Update sets the comment.
func Update(ctx context.Context, api *proxmox.Client, name, comment string) error {
	return retryLostReply(ctx, func(ctx context.Context) error { return api.UpdatePool(ctx, name, comment) })
}

// Delete removes an empty pool, and otherwise says what it still holds.
func Delete(ctx context.Context, api *proxmox.Client, name string) error {
	err := retryLostReply(ctx, func(ctx context.Context) error {
		err := api.DeletePool(ctx, name)
		// Asking again could get a 403, since privileges granted on the pool go with it.
		if proxmox.IsOutcomeUnknown(err) {
			if found, readErr := api.Pool(ctx, name); found == nil && readErr == nil {
				return nil
			}
		}
		return err
	})
	if !proxmox.Says(err, "is not empty") {
		return err
	}
	summary := "The pool " + name + " is not empty"
	const keep = "To keep the pool and stop managing it, replace the resource with a `removed` block."
	pool, _ := api.Pool(ctx, name)
	if pool == nil || len(pool.Members) == 0 {
		return problem.New(summary, "%w. Remove that first. %s", err, keep)
	}
	return problem.New(summary, "It still holds %s, so it was left as it is. Destroy them, or take each out of the pool, which works on a lost host too:\n\n"+
		"  pveum pool modify %s %s --delete 1\n\n%s", describeMembers(pool.Members), name, memberOption(pool.Members[0]), keep)
}

func describeMembers(members []proxmox.PoolMember) string {
	var names []string
	for _, member := range members[:min(len(members), membersListed)] {
		switch {
		case member.Type == "storage":
			names = append(names, "storage "+string(member.Storage))
		case member.Name == "":
			names = append(names, fmt.Sprintf("VM %d", member.VMID))
		default:
			names = append(names, fmt.Sprintf("VM %d (%s)", member.VMID, member.Name))
		}
	}
	if rest := len(members) - len(names); rest > 0 {
		names = append(names, fmt.Sprintf("%d more", rest))
	}
	return strings.Join(names, ", ")
}

func memberOption(member proxmox.PoolMember) string {
	if member.Type == "storage" {
		return "--storage " + string(member.Storage)
	}
	return fmt.Sprintf("--vms %d", member.VMID)
}

var percentEscape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)

// SameComment tells whether two comments differ only by what Proxmox itself does to them.
func SameComment(a, b string) bool { return afterRewrites(a) == afterRewrites(b) }

// afterRewrites returns what a comment turns into in the end. Each time Proxmox rewrites user.cfg it
// trims the comment, decodes percent escapes that it never made, and drops a "0" as false.
func afterRewrites(comment string) string {
	for {
		next := percentEscape.ReplaceAllStringFunc(strings.TrimSpace(comment), func(escape string) string {
			decoded, _ := hex.DecodeString(escape[1:])
			return string(decoded)
		})
		if next == comment {
			break
		}
		comment = next
	}
	if comment == "0" {
		return ""
	}
	// Bytes that are not UTF-8 come back as replacement characters, in no certain number.
	return strings.TrimSpace(strings.ReplaceAll(strings.ToValidUTF8(comment, ""), "\ufffd", ""))
}
