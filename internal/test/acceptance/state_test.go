package acceptance

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"

	"terraform-provider-pve/internal/test/testenv"
)

// record is a JSON object, of Proxmox's or in the state.
type record map[string]testenv.Text

func (c *target) get(path string) (one record) {
	c.t.Helper()
	c.api.Get(&one, path)
	return one
}

func (c *target) list(path string, params ...string) (records []record) {
	c.t.Helper()
	c.api.Get(&records, path, params...)
	return records
}

// column is one field of every entry of a list.
func (c *target) column(field, path string, params ...string) (values []string) {
	c.t.Helper()
	for _, entry := range c.list(path, params...) {
		values = append(values, string(entry[field]))
	}
	return values
}

// module is a part of `show -json`.
type module struct {
	Resources []struct {
		Address, Mode, Type string
		Values              record
	}
	Children []module `json:"child_modules"`
}

// state is what an apply has stored.
type state struct {
	*target
	attributes map[string]record // by address
	types      map[string]bool   // of the managed resources
}

func (s state) add(m module) {
	for _, r := range m.Resources {
		s.attributes[r.Address] = r.Values
		s.types[r.Type] = s.types[r.Type] || r.Mode == "managed"
	}
	for _, child := range m.Children {
		s.add(child)
	}
}

// text returns an attribute that must be set.
func (s state) text(address, attribute string) string {
	s.t.Helper()
	value := s.attributes[address][attribute]
	if value == "" {
		s.t.Fatalf("the state has no %s.%s", address, attribute)
	}
	return string(value)
}

// vm asks Proxmox for a pve_k8s_node_vm.
func (s state) vm(address string) testenv.VM {
	s.t.Helper()
	id, err := strconv.Atoi(s.text(address, "vm_id"))
	must(s.t, err)
	return s.api.VM(id)
}

// testVM is the address of one of those that vms makes.
func testVM(index int) string { return fmt.Sprintf("pve_k8s_node_vm.test[%d]", index) }

// stateCheck reports through the test. It takes the place of TestStep.Check, which cannot read a state with for_each.
type stateCheck struct {
	target *target
	check  func(state)
}

func (c stateCheck) CheckState(_ context.Context, req statecheck.CheckStateRequest, _ *statecheck.CheckStateResponse) {
	s := state{c.target, map[string]record{}, map[string]bool{}}
	text, err := json.Marshal(req.State.Values.RootModule)
	must(s.t, err)
	var root module
	must(s.t, json.Unmarshal(text, &root))
	s.add(root)
	c.check(s)
}

// apply is a step that applies a configuration, checks the result, and wants the next plan empty.
func (c *target) apply(config string, check func(state)) resource.TestStep {
	return resource.TestStep{Config: config, ConfigStateChecks: []statecheck.StateCheck{stateCheck{c, check}}}
}

// update is apply for an edit that must change address in place.
func (c *target) update(address, config string, check func(state)) resource.TestStep {
	step := c.apply(config, check)
	step.ConfigPlanChecks.PreApply = []plancheck.PlanCheck{plancheck.ExpectResourceAction(address, plancheck.ResourceActionUpdate)}
	return step
}

// imported is a step that imports address by its id, and wants the same state but for what only the next apply fills in.
func imported(address string, later ...string) resource.TestStep {
	return resource.TestStep{ResourceName: address, ImportState: true, ImportStateVerify: true, ImportStateVerifyIgnore: later}
}

// importedAs is imported for an id that an earlier step finds.
func importedAs(address string, id func() string, later ...string) resource.TestStep {
	step := imported(address, later...)
	step.ImportStateIdFunc = func(*terraform.State) (string, error) { return id(), nil }
	return step
}
