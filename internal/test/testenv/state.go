package testenv

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Value is a value from state or a plan.
type Value struct{ raw json.RawMessage }

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(data []byte) error {
	var err error
	v.raw, err = json.Marshal(json.RawMessage(data)) // Copies and compacts.
	return err
}

// Get follows a path such as "networks.0.address". What is not there is null.
func (v Value) Get(path string) Value {
	for step := range strings.SplitSeq(path, ".") {
		var object map[string]Value
		var list []Value
		if i, err := strconv.Atoi(step); err == nil && v.Decode(&list) == nil && i >= 0 && i < len(list) {
			v = list[i]
		} else {
			_ = v.Decode(&object) // Anything but an object has no members.
			v = object[step]
		}
	}
	return v
}

// Decode unmarshals the value into out.
func (v Value) Decode(out any) error { return json.Unmarshal(v.raw, out) }

// IsNull reports whether the value is null or absent.
func (v Value) IsNull() bool { return v.raw == nil || string(v.raw) == "null" }

// String is a string's content, "" for null, and compact JSON for the rest.
func (v Value) String() string {
	var text Text
	_ = text.UnmarshalJSON(v.raw) // It accepts everything.
	return string(text)
}

// Int is a whole number, or 0.
func (v Value) Int() int {
	n, _ := strconv.Atoi(v.String())
	return n
}

// Bool reports whether the value is true.
func (v Value) Bool() bool { return v.String() == "true" }

// Instance is one resource in state. Its Value is its attributes.
type Instance struct {
	Value
	Tainted bool
}

type stateFile struct {
	Outputs   map[string]struct{ Value Value }
	Resources []struct {
		Module, Mode, Type, Name string
		Instances                []struct {
			Key             json.RawMessage `json:"index_key"`
			Status, Deposed string
			Attributes      Value
		}
	}
}

// readState reads the file itself, which saves a run of the CLI.
func (w *Workspace) readState() (state stateFile) {
	w.t.Helper()
	content, err := os.ReadFile(filepath.Join(w.Dir, "terraform.tfstate"))
	if !errors.Is(err, fs.ErrNotExist) {
		must(w.t, err)
	}
	if len(content) > 0 {
		must(w.t, json.Unmarshal(content, &state))
	}
	return state
}

// Output returns an output that must exist.
func (w *Workspace) Output(name string) Value {
	w.t.Helper()
	output, found := w.readState().Outputs[name]
	if !found {
		w.t.Fatalf("state has no output %s", name)
	}
	return output.Value
}

// State returns every instance by address, such as pve_k8s_node_vm.node["cp-1"].
func (w *Workspace) State() map[string]Instance {
	w.t.Helper()
	instances := map[string]Instance{}
	for _, resource := range w.readState().Resources {
		block := resource.Type + "." + resource.Name
		if resource.Mode == "data" {
			block = "data." + block
		}
		if resource.Module != "" {
			block = resource.Module + "." + block
		}
		for _, instance := range resource.Instances {
			address := block
			if instance.Key != nil {
				address += "[" + string(instance.Key) + "]"
			}
			if instance.Deposed != "" {
				address += " (deposed " + instance.Deposed + ")"
			}
			instances[address] = Instance{Value: instance.Attributes, Tainted: instance.Status == "tainted"}
		}
	}
	return instances
}

// Addresses lists what is in state, in order.
func (w *Workspace) Addresses() []string {
	w.t.Helper()
	return slices.Sorted(maps.Keys(w.State()))
}

// Resource returns an instance that must be in state.
func (w *Workspace) Resource(address string) Instance {
	w.t.Helper()
	instance, found := w.State()[address]
	if !found {
		w.t.Fatalf("state has no %s, only %v", address, w.Addresses())
	}
	return instance
}
