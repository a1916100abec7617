package template

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/template"
)

const (
	bios, uefi  = "bios", "uefi"
	i440fx, q35 = "i440fx", "q35"
)

type firmwareModel struct {
	Firmware   types.String `tfsdk:"firmware"`
	Machine    types.String `tfsdk:"machine"`
	SecureBoot types.Bool   `tfsdk:"secure_boot"`
	TPM        types.Bool   `tfsdk:"tpm"`
}

func firmwareAttributes() kit.Attributes {
	return kit.Attributes{
		"firmware": kit.Optional.String("`bios` (SeaBIOS) or `uefi` (OVMF, with an EFI disk). Default: `uefi` with `secure_boot`, otherwise `bios`."+renews,
			stringvalidator.OneOf(bios, uefi)),
		"machine": kit.Optional.String("The chipset: `i440fx`, or `q35`, on which a node's PCI devices are PCIe. Default: `q35` with UEFI, otherwise `i440fx`."+renews,
			stringvalidator.OneOf(i440fx, q35)),
		"secure_boot": kit.Optional.Bool("Enrols Microsoft's keys and turns Secure Boot on. It needs UEFI and `q35`, and an image with a signed shim. Default: `false`." + renews),
		"tpm":         kit.Optional.Bool("Adds a TPM 2.0. Each clone gets keys of its own at its first start. Default: `false`." + renews),
	}
}

// firmware fills in the defaults, and takes what is unknown for unset.
func (m firmwareModel) firmware() (template.Firmware, error) {
	f := template.Firmware{SecureBoot: m.SecureBoot.ValueBool(), TPM: m.TPM.ValueBool()}
	firmware, machine := m.Firmware.ValueString(), m.Machine.ValueString()
	f.UEFI = firmware == uefi || f.SecureBoot
	f.Q35 = machine == q35 || machine == "" && f.UEFI
	switch {
	case f.SecureBoot && firmware == bios:
		return f, problem.At("secure_boot", "Secure Boot needs UEFI", `A BIOS checks no signatures. Set firmware = "uefi", or remove secure_boot.`)
	case f.SecureBoot && machine == i440fx:
		return f, problem.At("secure_boot", "Secure Boot needs q35",
			`On i440fx Proxmox runs the firmware without SMM, so the guest could replace the keys. Set machine = "q35", or remove secure_boot.`)
	}
	return f, nil
}
