package pvesim

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/nocloud"
	"terraform-provider-pve/internal/pvesim/param"
)

const (
	maxSnippet  = mib
	maxSnippets = 3 * mib
)

func cloudInitRoutes() []route {
	return []route{
		{"GET " + vmPath + "/cloudinit", nil, onVM("VM.Audit"), vmHandler(listCloudInit)},
		{"PUT " + vmPath + "/cloudinit", nil, onVM("VM.Config.Cloudinit"), regenerateCloudInit},
		{"GET " + vmPath + "/cloudinit/dump", param.Set{"type": param.Enum("user", "network", "meta").Required()}, onVM("VM.Audit"), vmHandler(dumpCloudInit)},
	}
}

func listCloudInit(_ *call, v *vm) (any, error) {
	list := []object{}
	for key := range strings.FieldsSeq("cicustom cipassword citype ciupgrade ciuser nameserver searchdomain sshkeys") {
		if value := v.config[key]; value != "" && value != "0" {
			list = append(list, object{"key": key, "value": shownOption(key, value)})
		}
	}
	return list, nil
}

func regenerateCloudInit(c *call) (any, error) {
	return nil, c.withVM(c.vmid(), func(v *vm) error {
		if err := v.checkLock(false); err != nil {
			return err
		}
		_, _, err := c.generateCloudInit(v)
		return err
	})
}

// dumpCloudInit shows the generated files even where cicustom replaces them.
func dumpCloudInit(c *call, v *vm) (any, error) {
	user, network := v.userData(), v.networkConfig()
	return string(map[string][]byte{"user": user, "network": network, "meta": metaData(user, network)}[c.text("type")]), nil
}

// generateCloudInit writes the cloud-init drive, if the VM has one, from its config and this host's snippets.
func (j *job) generateCloudInit(v *vm) (files nocloud.Files, present bool, err error) {
	d, present := v.config.cloudInitDrive()
	if !present {
		return files, false, nil
	}
	parts := map[string][]byte{"user": v.userData(), "network": v.networkConfig()}
	custom := cicustomFormat.Parse(v.config["cicustom"])
	for _, part := range sortedKeys(custom) {
		if parts[part], err = j.readSnippet(custom[part]); err != nil {
			return files, true, err
		}
	}
	if custom["meta"] == "" {
		parts["meta"] = metaData(parts["user"], parts["network"])
	}
	files = nocloud.Files{MetaData: parts["meta"], UserData: parts["user"], VendorData: parts["vendor"], NetworkConfig: parts["network"]}
	if int64(len(files.MetaData)+len(files.UserData)+len(files.VendorData)+len(files.NetworkConfig)) > maxSnippets {
		return files, true, fail("Cloud-Init sum of snippets too big (> 3 MiB)")
	}
	j.log("generating cloud-init ISO")
	ref, err := j.volumeRef(d.file())
	if err == nil && ref.find(v.host) == nil {
		err = ref.seed(v.host, cloudInitSize, nil)
	}
	return files, true, err
}

func (j *job) readSnippet(volid string) ([]byte, error) {
	ref, _, err := j.open(volid)
	if err != nil {
		return nil, err
	}
	if ref.content != "snippets" {
		return nil, fail("%s is not in the snippets directory", volid)
	}
	data, err := os.ReadFile(j.host.file(ref.path()))
	if int64(len(data)) > maxSnippet {
		return nil, fail("file '%s' too long - aborting", ref.path())
	}
	return data, err
}

func metaData(user, network []byte) []byte {
	return fmt.Appendf(nil, "instance-id: %x\n", sha1.Sum(slices.Concat(user, network)))
}

func (v *vm) userData() []byte {
	fqdn := cmp.Or(v.config["name"], fmt.Sprintf("VM%d", v.id))
	hostname, _, qualified := strings.Cut(fqdn, ".")
	if search := v.config["searchdomain"]; !qualified && search != "" {
		fqdn += "." + search
	}
	out := fmt.Appendf(nil, "#cloud-config\nhostname: %s\nmanage_etc_hosts: true\nfqdn: %s\n", hostname, fqdn)
	user := v.config["ciuser"]
	if user != "" {
		out = fmt.Appendf(out, "user: %s\n", user)
	}
	if user == "root" {
		out = append(out, "disable_root: False\n"...)
	}
	if password := v.config["cipassword"]; password != "" {
		// Shaped like a crypt hash; nothing ever logs in with it.
		out = fmt.Appendf(out, "password: $5$pvesim$%x\n", sha256.Sum256([]byte(password)))
	}
	if keys, _ := url.PathUnescape(v.config["sshkeys"]); keys != "" {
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
	if v.config["ciupgrade"] != "0" {
		out = append(out, "package_upgrade: true\n"...)
	}
	return out
}

// networkConfig covers only the NICs that have an ipconfig, and takes unset DNS values from the host.
func (v *vm) networkConfig() []byte {
	out := []byte("version: 1\nconfig:\n")
	for _, key := range v.config.keys("net") {
		if settings := v.config[fmt.Sprintf("ipconfig%d", keyNumber(key))]; settings != "" {
			ip := ipconfigFormat.Parse(settings)
			out = fmt.Appendf(out, "    - type: physical\n      name: eth%d\n      mac_address: '%s'\n      subnets:\n%s%s",
				keyNumber(key), v.config.mac(key), subnet(ip["ip"], ip["gw"], "dhcp4"), subnet(ip["ip6"], ip["gw6"], "dhcp6"))
		}
	}
	out = append(out, "    - type: nameserver\n"...)
	for _, list := range []struct{ name, items string }{
		{"address", cmp.Or(v.config["nameserver"], strings.Join(v.host.NameServers, " "))},
		{"search", cmp.Or(v.config["searchdomain"], v.host.SearchDomain)},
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
