package kit

import (
	"context"
	"regexp"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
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
