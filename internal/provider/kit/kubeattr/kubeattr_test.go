package kubeattr

import (
	"maps"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/drain"
)

type values = map[string]attr.Value

// object fills in null for what is not given, as Terraform does.
func object(attribute schema.SingleNestedAttribute, given values) types.Object {
	fields, all := attribute.GetType().(types.ObjectType).AttrTypes, values{}
	if given == nil {
		return types.ObjectNull(fields)
	}
	for name, kind := range fields {
		all[name] = types.StringNull()
		if kind == types.BoolType {
			all[name] = types.BoolNull()
		}
	}
	maps.Copy(all, given)
	return types.ObjectValueMust(fields, all)
}

func TestDrainDefaultsWhatIsNotGiven(t *testing.T) {
	defaults := drain.Policy{Timeout: 10 * time.Minute, DeleteEmptyDirData: true}
	for _, tc := range []struct {
		given values
		want  drain.Policy
	}{
		{nil, defaults},
		{values{"on_timeout": types.StringValue("fail")}, defaults},
		{values{
			"timeout": types.StringValue("90s"), "on_timeout": types.StringValue("force"),
			"delete_emptydir_data": types.BoolValue(false), "delete_unmanaged_pods": types.BoolValue(true),
		}, drain.Policy{Timeout: 90 * time.Second, Force: true, DeleteUnmanagedPods: true}},
	} {
		if got, err := Drain(t.Context(), object(DrainAttribute(), tc.given)); got != tc.want || err != nil {
			t.Errorf("%v: got %+v, %v", tc.given, got, err)
		}
	}
}

func TestADrainTimeoutNeedsAUnitAndALength(t *testing.T) {
	for _, timeout := range []string{"600", "0s", "-1m", "10 minutes", ""} {
		if _, err := Drain(t.Context(), object(DrainAttribute(), values{"timeout": types.StringValue(timeout)})); err == nil {
			t.Errorf("%q was accepted", timeout)
		}
	}
}

func TestAccessTellsUnknownFromAbsent(t *testing.T) {
	if access, known := Access(object(Attribute(), nil)); access != nil || !known {
		t.Errorf("null gave %v, %t", access, known)
	}
	if access, known := Access(object(Attribute(), values{"kubeconfig": types.StringUnknown()})); access != nil || known {
		t.Errorf("an unknown kubeconfig gave %v, %t", access, known)
	}
	access, known := Access(object(Attribute(), values{
		"kubeconfig": types.StringValue("a"), "config_path": types.StringValue("b"), "context": types.StringValue("c"),
		"server": types.StringValue("d"), "tls_server_name": types.StringValue("e"),
	}))
	if want := (kube.Access{Kubeconfig: "a", ConfigPath: "b", Context: "c", Server: "d", TLSServerName: "e"}); !known || *access != want {
		t.Errorf("got %v, %t", access, known)
	}
}
