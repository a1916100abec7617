package compatibility

import (
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// instance is one resource in a state file.
type instance struct {
	Type          string          `json:"-"`
	SchemaVersion int64           `json:"schema_version"`
	Attributes    json.RawMessage `json:"attributes"`
	Private       []byte          `json:"private"`
}

// parseState returns the resources by address. The fixtures use neither count nor for_each.
func parseState(t *testing.T, text string) map[string]instance {
	t.Helper()
	var state struct {
		Resources []struct {
			Mode, Type, Name string
			Instances        []instance
		}
	}
	must(t, json.Unmarshal([]byte(text), &state))
	all := map[string]instance{}
	for _, r := range state.Resources {
		if r.Mode == "managed" {
			r.Instances[0].Type = r.Type
			all[r.Type+"."+r.Name] = r.Instances[0]
		}
	}
	return all
}

func decodeJSON(t *testing.T, text []byte) (value any) {
	t.Helper()
	if len(text) > 0 {
		must(t, json.Unmarshal(text, &value))
	}
	return value
}

// plain returns a value as encoding/json would decode it.
func plain(t *testing.T, value tftypes.Value) any {
	t.Helper()
	var (
		text    string
		flag    bool
		number  big.Float
		items   []tftypes.Value
		members map[string]tftypes.Value
	)
	switch {
	case value.IsNull():
		return nil
	case value.As(&text) == nil:
		return text
	case value.As(&flag) == nil:
		return flag
	case value.As(&number) == nil:
		float, _ := number.Float64()
		return float
	case value.As(&items) == nil:
		list := []any{}
		for _, item := range items {
			list = append(list, plain(t, item))
		}
		return list
	}
	must(t, value.As(&members))
	object := map[string]any{}
	for name, member := range members {
		object[name] = plain(t, member)
	}
	return object
}

// wantKept allows for members that an object has gained.
func wantKept(t *testing.T, path string, stored, now any) {
	t.Helper()
	switch stored := stored.(type) {
	case map[string]any:
		if now, ok := now.(map[string]any); ok {
			for name, member := range stored {
				if _, kept := now[name]; !kept {
					t.Errorf("%s.%s is lost", path, name)
				} else {
					wantKept(t, path+"."+name, member, now[name])
				}
			}
			return
		}
	case []any:
		if now, ok := now.([]any); ok && len(now) == len(stored) {
			for i := range stored {
				wantKept(t, fmt.Sprint(path, ".", i), stored[i], now[i])
			}
			return
		}
	}
	if !reflect.DeepEqual(stored, now) {
		t.Errorf("%s was %.200v and is %.200v", path, stored, now)
	}
}

// The framework drops in silence what a schema no longer has, so opening without an error proves little.
func TestAReleasedStateOpensWhole(t *testing.T) {
	t.Parallel()
	schema, _ := schemas(t)
	eachRelease(t, func(t *testing.T, r release) {
		server := newServer()
		for address, stored := range parseState(t, r.read(t, stateFile)) {
			state, err := server.UpgradeResourceState(t.Context(), &tfprotov6.UpgradeResourceStateRequest{
				TypeName: stored.Type, Version: stored.SchemaVersion, RawState: &tfprotov6.RawState{JSON: stored.Attributes},
			})
			must(t, err)
			wantNone(t, state.Diagnostics)
			value, err := state.UpgradedState.Unmarshal(schema.ResourceSchemas[stored.Type].ValueType())
			must(t, err)
			wantKept(t, address, decodeJSON(t, stored.Attributes), plain(t, value))
		}
	})
}
