package function

import (
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

func TestAFunctionReturnsItsResultOrItsRefusal(t *testing.T) {
	t.Parallel()
	text, number := types.StringValue, types.Int64Value
	for _, test := range []struct {
		definition
		arguments       []attr.Value
		result, refusal string
	}{
		{providerID, []attr.Value{text("east"), number(101)}, "proxmox://east/101", ""},
		{providerID, []attr.Value{text("east"), number(1)}, "", "a VM id lies between"},
		{parseProviderID, []attr.Value{text("proxmox://east/101")}, `"vm_id":101`, ""},
		{parseProviderID, []attr.Value{text("east")}, "", "is not a Proxmox provider id"},
		{nodeAddress, []attr.Value{text("192.0.2.0/24"), number(1), number(0)}, "192.0.2.61", ""},
		{anchorAddress, []attr.Value{types.StringNull(), text("prod"), text("prod-cp-1")}, "/32", ""},
		{addonConfig, []attr.Value{types.ListValueMust(addonConfig.signature.Parameters[0].(function.ListParameter).ElementType, nil)}, "", "the list is empty"},
	} {
		var resp function.RunResponse
		resp.Result, _ = test.signature.Return.NewResultData(t.Context())
		test.Run(t.Context(), function.RunRequest{Arguments: function.NewArgumentsData(test.arguments)}, &resp)
		result, refusal := resp.Result.Value().String(), resp.Error.Error()
		if !strings.Contains(result, test.result) || !strings.Contains(refusal, test.refusal) || (refusal == "") != (test.refusal == "") {
			t.Errorf("%s%v gives %s and the error %q", test.name, test.arguments, result, refusal)
		}
	}
}
