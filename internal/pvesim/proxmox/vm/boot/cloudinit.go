package boot

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/nocloud"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

const (
	maxSnippet  = param.MiB
	maxSnippets = 3 * param.MiB
)

func (s *Service) cloudInitRoutes() []api.Route {
	return []api.Route{
		api.On("GET "+api.VMPath+"/cloudinit", nil, api.OnVM("VM.Audit"), s.VMs.Handler(listCloudInit)),
		api.On("PUT "+api.VMPath+"/cloudinit", nil, api.OnVM("VM.Config.Cloudinit"), s.regenerateCloudInit),
		api.On("GET "+api.VMPath+"/cloudinit/dump", param.Set{"type": param.Enum("user", "network", "meta").Required()}, api.OnVM("VM.Audit"), s.VMs.Handler(dumpCloudInit)),
	}
}

func listCloudInit(_ *api.Call, v *vm.VM) (any, error) {
	list := []reply.Object{}
	for key := range strings.FieldsSeq("cicustom cipassword citype ciupgrade ciuser nameserver searchdomain sshkeys") {
		if value := v.Config[key]; value != "" && value != "0" {
			list = append(list, reply.Object{"key": key, "value": qemuconf.DisplayValue(key, value)})
		}
	}
	return list, nil
}

func (s *Service) regenerateCloudInit(c *api.Call) (any, error) {
	return nil, s.VMs.WithLock(c.Job, c.VMID(), func(v *vm.VM) error {
		if err := v.CheckLock(false); err != nil {
			return err
		}
		_, _, err := s.GenerateCloudInit(c.Job, v)
		return err
	})
}

var (
	passwordLine = regexp.MustCompile(`(?m)^password: .*`)
	cryptHash    = regexp.MustCompile(`^\$([156]|2[ay])(\$.+){2}`)
)

// dumpCloudInit shows the generated files even where cicustom replaces them.
func dumpCloudInit(c *api.Call, v *vm.VM) (any, error) {
	user, network := userData(v), networkConfig(v)
	meta := metaData(user, network)
	if api.OnVM("VM.Config.Cloudinit")(c) != nil {
		user = passwordLine.ReplaceAll(user, []byte("password: **********"))
	}
	return string(map[string][]byte{"user": user, "network": network, "meta": meta}[c.Text("type")]), nil
}

// GenerateCloudInit  writes the cloud-init drive, if the VM has one, from its config and this host's snippets.
func (s *Service) GenerateCloudInit(j *task.Job, v *vm.VM) (files nocloud.Files, present bool, err error) {
	d, present := v.Config.CloudInitDrive()
	if !present {
		return files, false, nil
	}
	parts := map[string][]byte{"user": userData(v), "network": networkConfig(v)}
	custom := qemuconf.CICustomFormat.Parse(v.Config["cicustom"])
	for _, part := range param.SortedKeys(custom) {
		if parts[part], err = s.readSnippet(j, custom[part]); err != nil {
			return files, true, err
		}
	}
	if custom["meta"] == "" {
		parts["meta"] = metaData(parts["user"], parts["network"])
	}
	files = nocloud.Files{MetaData: parts["meta"], UserData: parts["user"], VendorData: parts["vendor"], NetworkConfig: parts["network"]}
	if int64(len(files.MetaData)+len(files.UserData)+len(files.VendorData)+len(files.NetworkConfig)) > maxSnippets {
		return files, true, reply.Fail("Cloud-Init sum of snippets too big (> 3 MiB)")
	}
	j.Log("generating cloud-init ISO")
	ref, err := s.Storages.ParseVolume(d.File())
	if err == nil && ref.Image(v.Host) == nil {
		err = ref.Seed(v.Host, qemuconf.CloudInitSize, nil)
	}
	return files, true, err
}

func (s *Service) readSnippet(j *task.Job, volid string) ([]byte, error) {
	ref, _, err := s.Storages.Open(j, volid)
	if err != nil {
		return nil, err
	}
	if ref.Content != "snippets" {
		return nil, reply.Fail("%s is not in the snippets directory", volid)
	}
	data, err := os.ReadFile(j.Host.LocalPath(ref.Path()))
	if int64(len(data)) > maxSnippet {
		return nil, reply.Fail("file '%s' too long - aborting", ref.Path())
	}
	return data, err
}

func metaData(user, network []byte) []byte {
	return fmt.Appendf(nil, "instance-id: %x\n", sha1.Sum(slices.Concat(user, network)))
}

func userData(v *vm.VM) []byte {
	fqdn := cmp.Or(v.Config["name"], fmt.Sprintf("VM%d", v.ID))
	hostname, _, qualified := strings.Cut(fqdn, ".")
	if search := v.Config["searchdomain"]; !qualified && search != "" {
		fqdn += "." + search
	}
	out := fmt.Appendf(nil, "#cloud-config\nhostname: %s\nmanage_etc_hosts: true\nfqdn: %s\n", hostname, fqdn)
	user := v.Config["ciuser"]
	if user != "" {
		out = fmt.Appendf(out, "user: %s\n", user)
	}
	if user == "root" {
		out = append(out, "disable_root: False\n"...)
	}
	if password := v.Config["cipassword"]; cryptHash.MatchString(password) {
		out = fmt.Appendf(out, "password: %s\n", password)
	} else if password != "" {
		// Shaped like a crypt hash; nothing ever logs in with it.
		out = fmt.Appendf(out, "password: $5$pvesim$%x\n", sha256.Sum256([]byte(password)))
	}
	if keys, _ := url.PathUnescape(v.Config["sshkeys"]); keys != "" {
		out = append(out, "ssh_authorized_keys:\n"...)
		for key := range strings.SplitSeq(keys, "\n") {
			if strings.TrimSpace(key) != "" {
				out = fmt.Appendf(out, "  - %s\n", key)
			}
		}
	}
	if out = append(out, "chpasswd:\n  expire: False\n"...); user != "root" {
		out = append(out, "users:\n  - default\n"...)
	}
	if v.Config["ciupgrade"] != "0" {
		out = append(out, "package_upgrade: true\n"...)
	}
	return out
}

// networkConfig covers only the NICs that have an ipconfig, and takes unset DNS values from the host.
func networkConfig(v *vm.VM) []byte {
	out := []byte("version: 1\nconfig:\n")
	for _, key := range v.Config.Keys("net") {
		if settings := v.Config[fmt.Sprintf("ipconfig%d", qemuconf.KeyNumber(key))]; settings != "" {
			ip := qemuconf.IPConfigFormat.Parse(settings)
			out = fmt.Appendf(out, "    - type: physical\n      name: eth%d\n      mac_address: '%s'\n      subnets:\n%s%s",
				qemuconf.KeyNumber(key), v.Config.MAC(key), subnet(ip["ip"], ip["gw"], "dhcp4"), subnet(ip["ip6"], ip["gw6"], "dhcp6"))
		}
	}
	out = append(out, "    - type: nameserver\n"...)
	for _, list := range []struct{ name, items string }{
		{"address", cmp.Or(v.Config["nameserver"], strings.Join(v.Host.NameServers, " "))},
		{"search", cmp.Or(v.Config["searchdomain"], v.Host.SearchDomain)},
	} {
		if items := strings.Fields(list.items); len(items) > 0 {
			out = fmt.Appendf(out, "      %s:\n      - '%s'\n", list.name, strings.Join(items, "'\n      - '"))
		}
	}
	return out
}

func subnet(address, gateway, dhcp string) string {
	var text string
	switch prefix, err := netip.ParsePrefix(address); {
	case address == "dhcp":
		return "      - type: " + dhcp + "\n"
	case address == "auto":
		return "      - type: ipv6_slaac\n"
	case err != nil:
		return ""
	case prefix.Addr().Is6():
		text = fmt.Sprintf("      - type: static6\n        address: '%s'\n", address)
	default:
		text = fmt.Sprintf("      - type: static\n        address: '%s'\n        netmask: '%s'\n", prefix.Addr(), net.IP(net.CIDRMask(prefix.Bits(), 32)))
	}
	if gateway != "" {
		text += fmt.Sprintf("        gateway: '%s'\n", gateway)
	}
	return text
}
