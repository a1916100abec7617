package secrets

import (
	"context"
	"errors"
	"io/fs"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/certificate"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/provider/kit"
)

func isPath(value types.String) bool {
	return kit.IsSet(value) && certificate.IsPath(value.ValueString())
}

// pemInputs returns the inputs that may name files, by attribute.
func (m *model) pemInputs() map[string]attr.Value {
	inputs := map[string]attr.Value{"service_account_key": m.ServiceAccountKey}
	for attribute, ca := range m.givenCAs() {
		inputs[attribute] = ca
	}
	return inputs
}

// namesFile tells whether an input has a path in it.
func namesFile(input attr.Value) bool {
	if ca, isCA := input.(types.Object); isCA {
		return isPath(field(ca, "certificate")) || isPath(field(ca, "key"))
	}
	return isPath(input.(types.String))
}

// load returns the text of a value that may be a path.
func load(attribute string, value types.String, read func(string) (string, error)) (string, error) {
	if !isPath(value) {
		return value.ValueString(), nil
	}
	text, err := read(value.ValueString())
	if err != nil {
		return "", problem.At(attribute, attribute+" cannot be used", "Its file cannot be read: %w.", err)
	}
	return text, nil
}

// tolerateLostFiles drops the errors of files that an earlier apply has read. The bundle holds their content, so
// keys need not stay on the disk, and a destroy does not depend on them.
func (m *model) tolerateLostFiles(ctx context.Context, prior *model, err error) error {
	if prior == nil {
		return err
	}
	var applied problem.Unknown
	before := prior.pemInputs()
	for attribute, input := range m.pemInputs() {
		if namesFile(input) && input.Equal(before[attribute]) {
			applied = append(applied, attribute)
		}
	}
	for _, part := range problem.Parts(err) {
		if p, ok := errors.AsType[*problem.Problem](part); ok && applied.Has(p.Attribute) && !errors.Is(p, fs.ErrNotExist) {
			problem.Warn(ctx, problem.At(p.Attribute, p.Summary, "%s The cluster keeps the one that it has.", p.Detail))
		}
	}
	return applied.DropProblems(err)
}
