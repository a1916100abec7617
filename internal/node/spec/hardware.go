package spec

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/vm"
)

// serial is the SMBIOS serial, from which the CSI driver takes the VM id and Talos its hostname.
func (s Node) serial(have proxmox.Settings, id int) string {
	serial := fmt.Sprintf("h=%s;i=%d", s.Name, id)
	// Proxmox drops the hostname beside a user snippet. With this prefix cloud-init reads it here.
	userSnippet := s.CloudInit.UserDataVolume != "" || have.Properties("cicustom").Get("user") != ""
	if userSnippet && s.CloudInit.DeliveredBy() == ByProxmox {
		return "ds=nocloud;" + serial
	}
	return serial
}

// withSerial returns the VM's smbios1 with a new serial. It merges, since writing it afresh would drop the UUID.
func withSerial(have proxmox.Settings, serial string) string {
	smbios := have.Properties("smbios1")
	for _, key := range []string{"family", "manufacturer", "product", "sku", "version"} {
		smbios = smbios.With(key, base64.StdEncoding.EncodeToString([]byte(smbiosField(have, key))))
	}
	return smbios.With("serial", base64.StdEncoding.EncodeToString([]byte(serial))).With("base64", "1").String()
}

func smbiosField(have proxmox.Settings, key string) string {
	smbios := have.Properties("smbios1")
	decoded, err := base64.StdEncoding.DecodeString(smbios.Get(key))
	if err != nil || !proxmox.Enabled(smbios.Get("base64")) {
		return smbios.Get(key)
	}
	return string(decoded)
}

// HasOurSerial tells that this provider wrote the VM's SMBIOS serial. An imported VM has none until it is rebuilt.
func HasOurSerial(have proxmox.Settings) bool {
	return strings.Contains(smbiosField(have, "serial"), ";i=")
}

var instanceTypeName = regexp.MustCompile(`^[a-zA-Z0-9_.-]+$`)

// InstanceType is what the Proxmox CCM labels the Node with: the SKU, else the size, rounded down.
func InstanceType(have proxmox.Settings) string {
	if sku := smbiosField(have, "sku"); instanceTypeName.MatchString(sku) {
		return sku
	}
	return fmt.Sprintf("%dVCPU-%dGB", have.VCPUs(), have.MemoryMiB()/1024)
}

// WasConfigured tells whether a create got as far as writing the VM's hardware.
func WasConfigured(m *vm.Machine) bool {
	return strings.HasSuffix(smbiosField(m.Config.Next, "serial"), ";i="+strconv.Itoa(m.At.ID))
}
