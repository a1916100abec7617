package kit

import (
	"context"
	"regexp"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
)

// Matching refuses a string that does not match, giving the rule, which begins "must be".
func Matching(pattern, rule string) validator.String {
	return stringvalidator.RegexMatches(regexp.MustCompile(pattern), rule)
}

// Between includes both ends.
func Between(low, high int64) []validator.Int64 {
	return []validator.Int64{int64validator.Between(low, high)}
}

// Requirement says what a validator wants, and gives one that embeds it both of its descriptions.
type Requirement string

func (r Requirement) Description(context.Context) string { return string(r) }

func (r Requirement) MarkdownDescription(context.Context) string { return string(r) }
