package nodecleanup

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"k8s.io/apimachinery/pkg/util/validation"

	"terraform-provider-pve/internal/provider/kit"
)

var nodeNameRule = rule{
	accepts:     func(name string) bool { return len(validation.IsDNS1123Subdomain(strings.ToLower(name))) == 0 },
	Requirement: "a Node's name as `kubectl get nodes` prints it: letters, digits, hyphens and dots",
}

var uuidRule = rule{
	accepts:     regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`).MatchString,
	Requirement: "the UUID that `qm config VMID` prints after smbios1, such as 5f0c6f1e-8a53-4d0b-9c41-2b7e0d6a9f13",
}

// rule checks a string, in the configuration and in an import id alike.
type rule struct {
	kit.Requirement
	accepts func(string) bool
}

func (r rule) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	if value := req.ConfigValue; kit.IsSet(value) && !r.accepts(value.ValueString()) {
		resp.Diagnostics.AddAttributeError(req.Path, fmt.Sprintf("The %s is not valid", req.Path),
			fmt.Sprintf("%s is %s. Set it to %s.", req.Path, value, r.Requirement))
	}
}
