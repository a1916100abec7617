package connection

import (
	"context"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/privileges"
)

// PlanTeardown warns that a cluster will be declared torn down, and checks that the named VMs may be marked.
func (s *Set) PlanTeardown(ctx context.Context, cluster string, names []string) error {
	problem.Warn(ctx, problem.New("Cluster "+cluster+" will be declared torn down",
		"Its nodes are then destroyed without regard to disruption budgets, until this resource is created again. "+
			"To stop managing it instead, use a removed block with destroy = false."))
	nodes, _ := s.Nodes() // Without Proxmox there are no marks to write.
	if nodes == nil {
		return nil
	}
	needs, err := privileges.ToTearDown(ctx, nodes.Inventory, names)
	if err != nil {
		return err
	}
	return s.CheckPrivileges(ctx, "declare the teardown of "+cluster, needs...)
}

// DeclareTeardown notes a teardown in this run and in the VMs' marks. The caller has proven them its own.
// It returns the names of their Nodes, after the others that the teardown covers.
func (s *Set) DeclareTeardown(ctx context.Context, vms []members.Member, others []string) []string {
	names := slices.Concat(others, members.NodeNames(vms))
	s.Queues().SetTeardown(names, true)
	if len(vms) > 0 {
		s.nodes.Members.DeclareTeardown(ctx, vms)
	}
	return names
}
