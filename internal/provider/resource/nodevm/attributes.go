package nodevm

import (
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/provider/kit"
)

// attributeModel is Terraform's side of the table of attributes in node/spec.
type attributeModel struct {
	Cores       types.Int64  `tfsdk:"cores"`
	MemoryMiB   types.Int64  `tfsdk:"memory_mib"`
	CPUType     types.String `tfsdk:"cpu_type"`
	Agent       types.Bool   `tfsdk:"agent"`
	PCIMappings types.List   `tfsdk:"pci_mappings"`
	USBMappings types.List   `tfsdk:"usb_mappings"`
	Tags        types.Set    `tfsdk:"tags"`
	StartOnBoot types.Bool   `tfsdk:"start_on_boot"`
	Protection  types.Bool   `tfsdk:"protection"`
}

// The slots that Proxmox has for devices.
const maxPCIMappings, maxUSBMappings = 16, 14

func inPlaceAttributes() kit.Attributes {
	onChange := func(name string) string {
		if spec.AttributeNeedsRestart(name) {
			return " Changes in place, and is listed in `pending_changes` until the VM restarts."
		}
		return " Changes in place."
	}
	return kit.Attributes{
		"cores": kit.OptionalComputed.Int64("CPUs, on one socket. Default: the template's cores, on each of its sockets."+onChange("cores"), int64validator.Between(1, 1024)),
		"memory_mib": kit.OptionalComputed.Int64("Memory in MiB, at least 128. Ballooning is always off. Default: the template's."+onChange("memory_mib"),
			plausibleMemory{Requirement: "a size in MiB"}),
		"cpu_type": kit.Optional.String("The CPU model. Default: the template's, else `x86-64-v2-AES`, on which Talos boots."+onChange("cpu_type"),
			kit.Matching(`^[A-Za-z0-9][\w.+-]*$`, "must be a CPU model alone, as in \"host\" or \"x86-64-v3\"")),
		"agent": kit.Optional.Bool("Whether the VM has a channel for the QEMU guest agent. Default: `true` with `bootstrap`, otherwise the template's, else `true`." + onChange("agent")),
		"pci_mappings": kit.Optional.StringList("PCI resource mappings to pass through. `NAME` takes a whole device, and `NAME,mdev=TYPE` one instance of a mediated type. "+
			"The node is placed only where each is free. On q35 they are PCIe devices. Default: the template's."+onChange("pci_mappings"),
			listvalidator.SizeAtMost(maxPCIMappings), listvalidator.NoNullValues(),
			listvalidator.ValueStringsAre(kit.Matching(`^[A-Za-z][\w-]+(,mdev=[\w.:-]+)?$`,
				"must be the name of a resource mapping, as in \"gpu\" or \"gpu,mdev=nvidia-63\". "+
					"Proxmox lets no token pass a raw PCI id through: map the device under Datacenter, Resource Mappings"))),
		"usb_mappings": kit.Optional.StringList("USB resource mappings to pass through, by name. "+
			"The node is placed only where each is free. Default: the template's. Changes in place: at once if the VM hot-plugs USB devices, "+
			"and otherwise at its next restart.",
			listvalidator.SizeAtMost(maxUSBMappings), listvalidator.NoNullValues(), listvalidator.UniqueValues(),
			listvalidator.ValueStringsAre(kit.Matching(`^[A-Za-z][\w-]+$`,
				"must be the name of a resource mapping. Proxmox lets no token pass a USB id or port through: map the device under Datacenter, Resource Mappings"))),
		"tags": kit.Optional.StringSet("Proxmox tags, compared without case. Default: the template's, and whatever is added by hand."+onChange("tags"),
			setvalidator.NoNullValues(),
			setvalidator.ValueStringsAre(kit.Matching(`^\w[\w+.-]*$`, "must be one tag of letters, digits and _ + . -, as in \"k8s\""))),
		"start_on_boot": kit.Optional.Bool("Start the VM when its host boots. Default `true`, whatever the template has." + onChange("start_on_boot")),
		"protection":    kit.Optional.Bool("Refuse to destroy the VM, before anything is drained. Default `false`." + onChange("protection")),
	}
}

func (m attributeModel) attributes() spec.Attributes {
	return spec.Attributes{
		Cores: int(m.Cores.ValueInt64()), MemoryMiB: int(m.MemoryMiB.ValueInt64()), CPUType: m.CPUType.ValueString(),
		Agent: flag(m.Agent), StartOnBoot: flag(m.StartOnBoot), Protection: flag(m.Protection),
		PCIMappings: texts(m.PCIMappings), USBMappings: texts(m.USBMappings), Tags: texts(m.Tags),
	}
}

// refresh changes a text or a list only where its meaning has changed, so that the user's spelling stays.
func (m *attributeModel) refresh(was, now spec.Attributes) {
	m.Cores, m.MemoryMiB = types.Int64Value(int64(now.Cores)), types.Int64Value(int64(now.MemoryMiB))
	m.Agent, m.StartOnBoot, m.Protection = types.BoolPointerValue(now.Agent), types.BoolPointerValue(now.StartOnBoot), types.BoolPointerValue(now.Protection)
	if now.CPUType != was.CPUType {
		m.CPUType = types.StringValue(now.CPUType)
	}
	if !slices.Equal(now.Tags, was.Tags) {
		m.Tags = kit.StringSet(now.Tags)
	}
	if !slices.Equal(now.PCIMappings, was.PCIMappings) {
		m.PCIMappings = kit.StringList(now.PCIMappings)
	}
	if !slices.Equal(now.USBMappings, was.USBMappings) {
		m.USBMappings = kit.StringList(now.USBMappings)
	}
}

// keepComputed plans the value that the node has for each computed attribute that is unset.
func (m *attributeModel) keepComputed(config, prior attributeModel) {
	kit.KeepUnset(config.Cores, &m.Cores, prior.Cores)
	kit.KeepUnset(config.MemoryMiB, &m.MemoryMiB, prior.MemoryMiB)
}

// fillComputed fills in the computed attributes that the plan left unknown.
func (m *attributeModel) fillComputed(found spec.Attributes) {
	kit.FillUnknown(&m.Cores, types.Int64Value(int64(found.Cores)))
	kit.FillUnknown(&m.MemoryMiB, types.Int64Value(int64(found.MemoryMiB)))
}
