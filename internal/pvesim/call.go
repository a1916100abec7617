package pvesim

import (
	"net/url"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

// call is a request in its handler.
type call struct {
	*job
	entry  *host // the host that the client connected to
	params url.Values
	upload string // the temporary file of a multipart request
}

func (c *call) has(name string) bool    { return len(c.params[name]) > 0 }
func (c *call) text(name string) string { return strings.Join(c.params[name], ",") }
func (c *call) flag(name string) bool   { return c.text(name) == "1" }
func (c *call) number(name string) int  { return atoi(c.text(name)) }
func (c *call) vmid() int               { return c.number("vmid") }

func (c *call) list(name string) []string { return param.Split(c.text(name)) }

func (c *call) numberOr(name string, fallback int) int {
	if !c.has(name) {
		return fallback
	}
	return c.number(name)
}

// given picks the parameters that belong to a set.
func (c *call) given(set param.Set) config {
	values := config{}
	for name := range c.params {
		if _, ok := set[name]; ok {
			values[name] = c.text(name)
		}
	}
	return values
}
