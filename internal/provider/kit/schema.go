package kit

import (
	"context"
	"regexp"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// Attributes are those of a resource, or of a nested object anywhere.
type Attributes = map[string]schema.Attribute

// Mode says who sets an attribute. Its methods declare one, from a description in Markdown and any validators,
// as in kit.Optional.Sensitive().String("The key."). They serve data sources and the provider block too,
// whose schemas take the same interface as a resource's.
type Mode struct{ required, optional, computed, sensitive, writeOnly bool }

var (
	Required = Mode{required: true}
	Optional = Mode{optional: true}
	Computed = Mode{computed: true}
	// OptionalComputed is filled in by the provider where the user leaves it out.
	OptionalComputed = Mode{optional: true, computed: true}
)

// Sensitive hides the value in plans.
func (m Mode) Sensitive() Mode {
	m.sensitive = true
	return m
}

// WriteOnly keeps the value out of the state and the plan.
func (m Mode) WriteOnly() Mode {
	m.writeOnly = true
	return m
}

func (m Mode) String(description string, validators ...validator.String) schema.StringAttribute {
	return schema.StringAttribute{
		Required: m.required, Optional: m.optional, Computed: m.computed, Sensitive: m.sensitive, WriteOnly: m.writeOnly,
		MarkdownDescription: description, Validators: validators,
	}
}

func (m Mode) Int64(description string, validators ...validator.Int64) schema.Int64Attribute {
	return schema.Int64Attribute{
		Required: m.required, Optional: m.optional, Computed: m.computed, Sensitive: m.sensitive, WriteOnly: m.writeOnly,
		MarkdownDescription: description, Validators: validators,
	}
}

func (m Mode) Float64(description string, validators ...validator.Float64) schema.Float64Attribute {
	return schema.Float64Attribute{
		Required: m.required, Optional: m.optional, Computed: m.computed, Sensitive: m.sensitive, WriteOnly: m.writeOnly,
		MarkdownDescription: description, Validators: validators,
	}
}

func (m Mode) Bool(description string) schema.BoolAttribute {
	return schema.BoolAttribute{
		Required: m.required, Optional: m.optional, Computed: m.computed, Sensitive: m.sensitive, WriteOnly: m.writeOnly,
		MarkdownDescription: description,
	}
}

func (m Mode) StringList(description string, validators ...validator.List) schema.ListAttribute {
	return schema.ListAttribute{
		Required: m.required, Optional: m.optional, Computed: m.computed, Sensitive: m.sensitive, WriteOnly: m.writeOnly,
		MarkdownDescription: description, Validators: validators, ElementType: types.StringType,
	}
}

// Set ignores WriteOnly, which Terraform does not allow for one.
func (m Mode) Set(element attr.Type, description string, validators ...validator.Set) schema.SetAttribute {
	return schema.SetAttribute{
		Required: m.required, Optional: m.optional, Computed: m.computed, Sensitive: m.sensitive,
		MarkdownDescription: description, Validators: validators, ElementType: element,
	}
}

func (m Mode) StringSet(description string, validators ...validator.Set) schema.SetAttribute {
	return m.Set(types.StringType, description, validators...)
}

func (m Mode) Map(element attr.Type, description string, validators ...validator.Map) schema.MapAttribute {
	return schema.MapAttribute{
		Required: m.required, Optional: m.optional, Computed: m.computed, Sensitive: m.sensitive, WriteOnly: m.writeOnly,
		MarkdownDescription: description, Validators: validators, ElementType: element,
	}
}

func (m Mode) StringMap(description string, validators ...validator.Map) schema.MapAttribute {
	return m.Map(types.StringType, description, validators...)
}

func (m Mode) Object(description string, attributes Attributes, validators ...validator.Object) schema.SingleNestedAttribute {
	return schema.SingleNestedAttribute{
		Required: m.required, Optional: m.optional, Computed: m.computed, Sensitive: m.sensitive, WriteOnly: m.writeOnly,
		MarkdownDescription: description, Validators: validators, Attributes: attributes,
	}
}

func (m Mode) ObjectList(description string, attributes Attributes, validators ...validator.List) schema.ListNestedAttribute {
	return schema.ListNestedAttribute{
		Required: m.required, Optional: m.optional, Computed: m.computed, Sensitive: m.sensitive, WriteOnly: m.writeOnly,
		MarkdownDescription: description, Validators: validators, NestedObject: schema.NestedAttributeObject{Attributes: attributes},
	}
}

func (m Mode) ObjectMap(description string, attributes Attributes, validators ...validator.Map) schema.MapNestedAttribute {
	return schema.MapNestedAttribute{
		Required: m.required, Optional: m.optional, Computed: m.computed, Sensitive: m.sensitive, WriteOnly: m.writeOnly,
		MarkdownDescription: description, Validators: validators, NestedObject: schema.NestedAttributeObject{Attributes: attributes},
	}
}

// StringThatReplaces is a required string whose change replaces the resource.
func StringThatReplaces(description string, validators ...validator.String) schema.StringAttribute {
	a := Required.String(description, validators...)
	a.PlanModifiers = []planmodifier.String{stringplanmodifier.RequiresReplace()}
	return a
}

func StringWithDefault(value string, description string, validators ...validator.String) schema.StringAttribute {
	a := OptionalComputed.String(description, validators...)
	a.Default = stringdefault.StaticString(value)
	return a
}

func Int64WithDefault(value int64, description string, validators ...validator.Int64) schema.Int64Attribute {
	a := OptionalComputed.Int64(description, validators...)
	a.Default = int64default.StaticInt64(value)
	return a
}

func BoolWithDefault(value bool, description string) schema.BoolAttribute {
	a := OptionalComputed.Bool(description)
	a.Default = booldefault.StaticBool(value)
	return a
}

// Every resource that names a cluster accepts the same lengths.
var (
	ClusterNameLength = stringvalidator.LengthBetween(1, 40)
	ClusterIDLength   = stringvalidator.LengthBetween(1, 64)
)

// Matching refuses a string that does not match, giving the rule, which begins "must be".
func Matching(pattern, rule string) validator.String {
	return stringvalidator.RegexMatches(regexp.MustCompile(pattern), rule)
}

// Sibling names another attribute of the same object.
func Sibling(name string) path.Expression { return path.MatchRelative().AtParent().AtName(name) }

// Requirement says what a validator wants, and gives one that embeds it both of its descriptions.
type Requirement string

func (r Requirement) Description(context.Context) string { return string(r) }

func (r Requirement) MarkdownDescription(context.Context) string { return string(r) }
