package proxmox

import (
	"context"
	"net/url"
	"regexp"
	"strconv"
)

var passwordHash = regexp.MustCompile(`(?m)^password: (\$\S+)$`)

// PasswordHash returns a VM's cipassword, which its config shows only as asterisks. It is empty if there is none,
// and where newer releases hide it from credentials that lack VM.Config.Cloudinit on the VM.
func (c *Client) PasswordHash(ctx context.Context, vm VM) (string, error) {
	var userData string
	err := c.Get(ctx, Path("nodes", vm.Host, "qemu", strconv.Itoa(vm.ID), "cloudinit", "dump"), url.Values{"type": {"user"}}, &userData)
	if match := passwordHash.FindStringSubmatch(userData); match != nil {
		return match[1], err
	}
	return "", err
}
