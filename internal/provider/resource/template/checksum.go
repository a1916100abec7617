package template

import (
	"context"
	"errors"
	"io/fs"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/template"
)

// planChecksum sets listed_checksum, and the spec's checksum with it. A list at a URL changes when its publisher
// pleases, so the hash that the template was built with stays until an edit changes the ref anyway.
func planChecksum(ctx context.Context, spec *template.Spec, plan *model, prior model) error {
	from := nested[imageModel](ctx, plan.Image)
	plan.Listed = types.StringUnknown()
	switch {
	case spec.Image.List == nil && !plan.Image.IsUnknown() && !from.Checksum.IsUnknown():
		plan.Listed = types.StringNull()
		return nil
	case spec.Image.List == nil || !kit.FullyKnown(ctx, from.URL, from.Path):
		return nil
	}
	before, _ := prior.spec(ctx) // It was valid when it was applied.
	if !plan.diskKnown(ctx) && spec.Image.SamePlace(before.Image) && !before.Image.Checksum.IsZero() {
		spec.Image.Checksum = before.Image.Checksum
		return nil // Whether it stays is decided at apply.
	}
	keepsRef := spec.KeepsRefWithChecksumOf(before)
	isLocal, sameList := spec.Image.List.URL == nil, before.Image.List != nil && spec.Image.List.SamePlace(*before.Image.List)
	sum := before.Image.Checksum
	if !keepsRef || !sameList || isLocal {
		listed, err := spec.Image.ListedChecksum(ctx)
		switch missing := errors.Is(err, fs.ErrNotExist) && isLocal; {
		case missing && keepsRef && sameList: // It has been cleared away since the build.
		case missing:
			problem.Warn(ctx, problem.At("image.checksum", "The checksums of "+spec.Name+" are not there yet", "Unless this apply makes %s, correct image.checksum.", spec.Image.List))
			return nil
		case err != nil:
			return err
		case !keepsRef || isLocal: // A local list changes only at the user's hand.
			sum = listed
		case listed != sum && listed.Algorithm == sum.Algorithm:
			problem.Warn(ctx, problem.At("image.checksum", "The list names another image than "+spec.Name+" was built from",
				"The template and its nodes stay as they are. To build from the new image, set image.checksum to %q, or name its release in image.url.", listed))
		}
	}
	spec.Image.Checksum, plan.Listed = sum, types.StringValue(sum.String())
	return nil
}
