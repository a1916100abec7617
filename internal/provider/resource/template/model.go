package template

import (
	"context"
	"errors"
	"net/netip"
	"regexp"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"

	"terraform-provider-pve/internal/base/checksum"
	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/image"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/placement"
	"terraform-provider-pve/internal/pve/template"
)

type model struct {
	firmwareModel
	Name         types.String   `tfsdk:"name"`
	Image        types.Object   `tfsdk:"image"`
	Storage      types.String   `tfsdk:"storage"`
	ImageStorage types.String   `tfsdk:"image_storage"`
	Hosts        types.Set      `tfsdk:"hosts"`
	Pool         types.String   `tfsdk:"pool"`
	Bridge       types.String   `tfsdk:"bridge"`
	VLAN         types.Int64    `tfsdk:"vlan"`
	DiskGiB      types.Int64    `tfsdk:"disk_gib"`
	IDRange      types.Object   `tfsdk:"vm_id_range"`
	Prepare      types.Object   `tfsdk:"prepare"`
	Timeouts     timeouts.Value `tfsdk:"timeouts"`

	ID       types.String `tfsdk:"id"`
	Ref      types.String `tfsdk:"ref"`
	Listed   types.String `tfsdk:"listed_checksum"`
	IDs      types.Map    `tfsdk:"vm_ids"`
	Retained types.Set    `tfsdk:"retained_vm_ids"`
}

type imageModel struct {
	URL      types.String `tfsdk:"url"`
	Path     types.String `tfsdk:"path"`
	Checksum types.String `tfsdk:"checksum"`
	Download types.String `tfsdk:"download"`
}

type rangeModel struct {
	From types.Int64 `tfsdk:"from"`
	To   types.Int64 `tfsdk:"to"`
}

// nested returns the zero model for an object that is null or unknown.
func nested[T any](ctx context.Context, object types.Object) (m T) {
	object.As(ctx, &m, basetypes.ObjectAsOptions{UnhandledNullAsEmpty: true, UnhandledUnknownAsEmpty: true})
	return m
}

// spec checks and converts what is known. Its content is that of the planned ref.
func (m model) spec(ctx context.Context) (template.Spec, error) {
	from := nested[imageModel](ctx, m.Image)
	spec := template.Spec{
		Name: m.Name.ValueString(), Image: image.Source{Path: from.Path.ValueString()}, Download: from.Download.ValueString(),
		Storage: m.Storage.ValueString(), ImageStorage: m.ImageStorage.ValueString(), Hosts: kit.KnownStrings(m.Hosts.Elements()),
		Pool: m.Pool.ValueString(), Bridge: m.Bridge.ValueString(), VLAN: int(m.VLAN.ValueInt64()), DiskGiB: m.DiskGiB.ValueInt64(),
	}
	_, spec.Content, _ = mark.ParseTemplateRef(m.Ref.ValueString())
	var urlErr, sumErr, prepareErr, firmwareErr, conflict error
	if kit.IsSet(from.URL) {
		spec.Image.URL, urlErr = image.ParseURL(from.URL.ValueString())
	}
	spec.Image.Checksum, spec.Image.List, sumErr = m.checksum(ctx)
	spec.Firmware, firmwareErr = m.firmware()
	if kit.IsSet(m.Prepare) {
		spec.Prepare, prepareErr = nested[prepareModel](ctx, m.Prepare).preparation(ctx)
	}
	if ids := nested[rangeModel](ctx, m.IDRange); kit.IsSet(ids.From) && kit.IsSet(ids.To) {
		spec.IDRange = &placement.IDRange{From: int(ids.From.ValueInt64()), To: int(ids.To.ValueInt64())}
	}
	switch _, packed := spec.Image.Named(); {
	case spec.IDRange != nil && spec.IDRange.Size() < 1:
		conflict = problem.At("vm_id_range", "The id range is empty", "Set to at least as high as from.")
	case spec.Prepare != nil && spec.Image.IsISO():
		conflict = problem.At("prepare", "A boot ISO cannot be prepared", "Its template has an empty disk. Remove prepare, or name a cloud image.")
	case packed && spec.Download == template.ByProxmox:
		conflict = problem.At("image.download", "Proxmox cannot unpack the image", "Remove image.download, and the provider fetches and unpacks it.")
	}
	return spec, errors.Join(urlErr, sumErr, prepareErr, firmwareErr, conflict)
}

// checksum is the one that is given, or the one that was read from a list.
func (m model) checksum(ctx context.Context) (checksum.Sum, *image.Source, error) {
	text := nested[imageModel](ctx, m.Image).Checksum.ValueString()
	list, err := image.ParseList(text)
	if err != nil {
		return checksum.Sum{}, nil, err
	}
	if list != nil {
		text = m.Listed.ValueString()
	}
	sum, err := image.ParseChecksum(text)
	return sum, list, err
}

// contentKnown tells whether everything in the digest is known.
func (m model) contentKnown(ctx context.Context) bool {
	from := nested[imageModel](ctx, m.Image)
	return m.diskKnown(ctx) && !m.Image.IsUnknown() && kit.FullyKnown(ctx, from.Checksum, m.Listed) &&
		(from.Checksum.ValueString() != "" || kit.FullyKnown(ctx, from.URL, from.Path))
}

// diskKnown is contentKnown for all but the image.
func (m model) diskKnown(ctx context.Context) bool {
	prepare := nested[prepareModel](ctx, m.Prepare)
	return !m.Prepare.IsUnknown() && kit.FullyKnown(ctx, m.DiskGiB, m.Firmware, m.Machine, m.SecureBoot, m.TPM, prepare.Revision) &&
		(prepare.Revision.ValueString() != "" || kit.FullyKnown(ctx, prepare.UserData))
}

func (m model) state(ctx context.Context) template.State {
	state := template.State{Owner: m.ID.ValueString()}
	state.Name, state.Content, _ = mark.ParseTemplateRef(m.Ref.ValueString())
	state.Checksum, _, _ = m.checksum(ctx)
	if kit.IsSet(m.IDs) && kit.IsSet(m.Retained) {
		m.IDs.ElementsAs(ctx, &state.IDs, false)
		m.Retained.ElementsAs(ctx, &state.Retained, false)
	}
	return state
}

func (m model) with(ctx context.Context, state template.State) model {
	m.ID, m.Ref = types.StringValue(state.Owner), types.StringValue(mark.TemplateRef(state.Name, state.Content))
	m.IDs, _ = types.MapValueFrom(ctx, types.Int64Type, state.IDs)
	m.Retained, _ = types.SetValueFrom(ctx, types.Int64Type, append([]int{}, state.Retained...))
	return m
}

type prepareModel struct {
	UserData      types.String `tfsdk:"user_data"`
	Revision      types.String `tfsdk:"revision"`
	Address       types.String `tfsdk:"address"`
	Gateway       types.String `tfsdk:"gateway"`
	DNS           types.List   `tfsdk:"dns"`
	Proxy         types.Object `tfsdk:"proxy"`
	Timeout       types.String `tfsdk:"timeout"`
	KeepOnFailure types.Bool   `tfsdk:"keep_on_failure"`
}

var powerState = regexp.MustCompile(`(?m)^"?power_state"?:`)

func (m prepareModel) preparation(ctx context.Context) (*template.Preparation, error) {
	p := &template.Preparation{
		Revision: m.Revision.ValueString(), Address: m.Address.ValueString(), Gateway: m.Gateway.ValueString(),
		DNS: kit.KnownStrings(m.DNS.Elements()), Timeout: 30 * time.Minute, KeepOnFailure: m.KeepOnFailure.ValueBool(),
	}
	var errs []error
	refuse := func(wrong bool, attribute, fix string) {
		if wrong {
			errs = append(errs, problem.At("prepare."+attribute, "Invalid prepare."+attribute, "%s", fix))
		}
	}
	var err error
	if p.UserData, err = cloudinit.Normalize(m.UserData.ValueString()); err != nil {
		if wrong, ok := errors.AsType[*problem.Problem](err); ok {
			wrong.Attribute = "prepare.user_data"
		}
		errs = append(errs, err)
	}
	refuse(powerState.Match(p.UserData), "user_data", "It would stop or restart the VM while that is being cleaned. Remove power_state: the provider shuts the VM down.")
	static := p.Address != "" && p.Address != "dhcp"
	prefix, _ := netip.ParsePrefix(p.Address)
	refuse(static && !prefix.Addr().Is4(), "address", `Write an IPv4 address with its prefix length, such as "10.20.0.9/24", or "dhcp".`)
	gateway, _ := netip.ParseAddr(p.Gateway)
	refuse(p.Gateway != "" && !gateway.Is4(), "gateway", `Write an IPv4 address, such as "10.20.0.1".`)
	refuse(p.Gateway != "" && !static && !m.Address.IsUnknown(), "gateway", "DHCP brings its own. Remove it, or set a static address.")
	for _, server := range p.DNS {
		_, err := netip.ParseAddr(server)
		refuse(err != nil, "dns", "Each entry must be one IP address.")
	}
	if kit.IsSet(m.Timeout) {
		p.Timeout, _ = time.ParseDuration(m.Timeout.ValueString())
		refuse(p.Timeout <= 0, "timeout", `Write a positive duration, such as "45m".`)
	}
	p.Proxy, err = parseProxy(ctx, m.Proxy)
	return p, errors.Join(append(errs, err)...)
}
