package pvesim_test

import (
	"encoding/json"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
)

func TestACloneGetsItsOwnCopyOfTheFirewallAndADestroyRemovesIt(t *testing.T) {
	t.Parallel()
	c := start(t, pvesim.Options{})
	const template, clone = "/nodes/pve1/qemu/9000/firewall", vm100 + "/firewall"
	c.must("POST "+clone+"/rules", "type=in", "action=DROP", "comment=orphan")
	c.must("PUT "+template+"/options", "enable=1")
	c.must("POST "+template+"/aliases", "name=Office", "cidr=192.0.2.7/32")
	c.must("POST "+template+"/ipset", "name=admins")
	c.must("POST "+template+"/ipset/admins", "cidr=guest/office")
	c.must("POST "+template+"/rules", "type=in", "action=ACCEPT", "source=+admins", "comment=inherited")

	c.must(cloneLocal, "newid=100")
	rules := c.call("GET " + clone + "/rules")
	contains(t, rules, "inherited")
	lacks(t, rules, "orphan")
	lacks(t, rules, "errors")
	contains(t, c.call("GET "+clone+"/options"), `"enable":1`)
	contains(t, c.call("GET "+clone+"/aliases/office"), `"cidr":"192.0.2.7"`)

	c.must("PUT "+clone+"/rules/0", "comment=changed")
	c.must("DELETE " + clone + "/ipset/admins/guest/office")
	lacks(t, c.call("GET "+clone+"/ipset/admins"), "office")
	contains(t, c.call("GET "+template+"/rules"), "inherited")
	contains(t, c.call("GET "+template+"/ipset/admins"), "office")

	c.must("DELETE " + vm100)
	contains(t, c.call("GET "+clone+"/rules"), "[]")
}

func TestAMovedFirewallRuleLandsBeforeTheOneAtItsTarget(t *testing.T) {
	t.Parallel()
	c := start(t, pvesim.Options{})
	const rules = "/cluster/firewall/rules"
	for _, name := range []string{"d", "c", "b", "a"} {
		c.must("POST "+rules, "type=in", "action=ACCEPT", "comment="+name)
	}
	for _, move := range []struct{ from, to, want string }{{"0", "1", "abcd"}, {"0", "2", "bacd"}, {"3", "0", "dbac"}, {"1", "99", "dacb"}} {
		c.must("PUT "+rules+"/"+move.from, "moveto="+move.to)
		var list []struct{ Comment string }
		if err := json.Unmarshal([]byte(c.call("GET "+rules)), &list); err != nil {
			t.Fatal(err)
		}
		var order strings.Builder
		for _, rule := range list {
			order.WriteString(rule.Comment)
		}
		if order.String() != move.want {
			t.Fatalf("%+v gave %s", move, order.String())
		}
	}
}
