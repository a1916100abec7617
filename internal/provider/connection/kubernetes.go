package connection

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/queue"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/privileges"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
)

// Kubernetes returns a client for a resource's own kubernetes attribute, else for the provider's,
// else for PVE_KUBECONFIG. With none of them it returns nil: KUBECONFIG is never consulted.
func (s *Set) Kubernetes(ctx context.Context, own types.Object) (*kube.Client, error) {
	if !s.configured {
		return nil, ErrUnknown
	}
	if own.IsNull() {
		own = s.kubernetes
	}
	access, known := kubeattr.Access(own)
	switch {
	case !known:
		return nil, ErrUnknown
	case access == nil && s.kubeconfigPath == "":
		return nil, nil
	case access == nil:
		access = &kube.Access{}
	}
	if access.Kubeconfig == "" && access.ConfigPath == "" {
		access.ConfigPath = s.kubeconfigPath
	}

	s.kubeMu.Lock()
	defer s.kubeMu.Unlock()
	if client, found := s.kubeClients[*access]; found {
		return client, nil
	}
	client, err := kube.New(*access)
	if err != nil {
		return nil, err
	}
	s.kubeClients[*access] = client
	return client, nil
}

// HasKubernetes reports whether Kubernetes has, or will have once the values are known, a client
// to return. It reads no file.
func (s *Set) HasKubernetes(own types.Object) bool {
	return !s.configured || !own.IsNull() || !s.kubernetes.IsNull() || s.kubeconfigPath != ""
}

// Queues returns the queues in which all of this provider's nodes wait for their turn to go down.
func (s *Set) Queues() *queue.Set {
	return &s.queues
}

// ClusterAccess is how a resource reaches its cluster. A kubeconfig that is unknown or not yet written is an
// error only to the step that needs it.
func (s *Set) ClusterAccess(ctx context.Context, cluster string, kubernetes, etcd, drain types.Object) (access members.Access, err error) {
	access.Cluster.Queue, access.Cluster.Etcd = s.Queues().For(cluster), kubeattr.Etcd(etcd)
	access.Cluster.Client, access.KubernetesErr = s.Kubernetes(ctx, kubernetes)
	access.Cluster.Drain, err = kubeattr.Drain(ctx, drain)
	return access, err
}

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
