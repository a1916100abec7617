package change

import (
	"cmp"
	"errors"
	"slices"

	"terraform-provider-pve/internal/base/problem"
)

// Claim is something that only one VM may have.
type Claim struct {
	// Kind is "address", "MAC address" or "vm_id".
	Kind, Value string
	// Network is the bridge and VLAN on which an address is unique.
	Network string
	// Attribute is where the node names it.
	Attribute string
}

// Same ignores where the two are named.
func (c Claim) Same(other Claim) bool { return c.key() == other.key() }

func (c Claim) key() Claim {
	c.Attribute = ""
	return c
}

type claimAction int

const (
	keeps claimAction = iota
	frees
	takes
)

type claimant struct {
	// owner is the same for a node and its successor.
	owner, name, attribute string
	use                    claimAction
}

// claims finds a new VM that would get what another VM has or would get.
type claims struct {
	claimants map[Claim][]claimant
	refused   map[Claim]bool
}

func (c *claims) plan(n Node) error {
	if c.claimants == nil {
		c.claimants, c.refused = map[Claim][]claimant{}, map[Claim]bool{}
	}
	var errs []error
	for use, all := range [...][]Claim{keeps: n.Keeps, frees: n.Frees, takes: n.Takes} {
		for _, claim := range all {
			errs = append(errs, c.add(claim.key(), claimant{n.Cluster + "/" + cmp.Or(n.Successor, n.Name), n.Name, claim.Attribute, claimAction(use)}))
		}
	}
	return errors.Join(errs...)
}

// add lets VMs that share something already go on doing so.
func (c *claims) add(claim Claim, next claimant) error {
	if c.refused[claim] {
		return nil
	}
	known := c.claimants[claim]
	for _, other := range known {
		if other.owner != next.owner && (other.use == takes || next.use == takes) {
			c.refused[claim] = true
			return refuseClaim(claim, other, next)
		}
	}
	// Three entries hold at least two owners, so one of them differs from any later one. More would only cost time.
	again := slices.ContainsFunc(known, func(other claimant) bool { return other.owner == next.owner && other.use == next.use })
	if !again && (len(known) < 3 || next.use == takes) {
		c.claimants[claim] = append(known, next)
	}
	return nil
}

// refuseClaim blames the attribute of next, whose plan the error is reported on.
func refuseClaim(claim Claim, other, next claimant) error {
	what := claim.Kind + " " + claim.Value
	if other.use != frees && next.use != frees {
		names := sorted([]string{other.name, next.name})
		return problem.Refuse(next.attribute, "Two nodes have the "+what, "Both %s and %s are to have it. Give each its own.", names[0], names[1])
	}
	holder, taker := other, next
	if next.use == frees {
		holder, taker, next.attribute = next, other, ""
	}
	return problem.Refuse(next.attribute, "The "+what+" is still in use",
		"%s would get it while %s has it. Give %[1]s another, as with a free address_block for its pool. "+
			"Or take two applies: first move %[2]s to a free one, or remove it if the cluster can spare it, then make this edit.", taker.name, holder.name)
}
