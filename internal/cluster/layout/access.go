package layout

import "terraform-provider-pve/internal/base/input"

// Access says whose credentials reach Kubernetes and etcd. The module fills them in, since they are secrets.
type Access struct {
	// OwnKubeconfig and OwnEtcd tell that the user has given credentials, and not only a tunnel.
	OwnKubeconfig Flag `hcl:"own_kubeconfig"`
	OwnEtcd       Flag `hcl:"own_etcd"`
	// EtcdFromSecrets tells that the control planes get the client certificate of pve_k8s_secrets.
	EtcdFromSecrets Flag `hcl:"etcd_from_secrets"`
}

func (b *builder) ownKubeconfig() Flag {
	return or(isSet(b.in.Kubernetes.V.Kubeconfig), isSet(b.in.Kubernetes.V.ConfigPath))
}

func (b *builder) access() Access {
	etcd := b.in.Etcd.V
	ownEtcd := or(etcd.External, isSet(etcd.ClientKey))
	// Where the distribution takes a member out of etcd itself, port 2379 need not be reachable.
	dialsEtcd := or(input.Of(len(factsOf(b.in.Distribution).NodeControllers) == 0), isSet(etcd.Endpoints))
	return Access{b.ownKubeconfig(), ownEtcd, and(input.Of(b.Has.Bootstrap), and(dialsEtcd, not(ownEtcd)))}
}

// Tokens has the defaults of the add-ons' credentials.
type Tokens struct {
	// NodeCluster is set if the tokens are not named after the cluster.
	NodeCluster Text `hcl:"node_cluster"`
	CSIDisksOn  Text `hcl:"csi_disks_on"`
	CephClient  Text `hcl:"ceph_client"`
	// ControlPlanesOnCSIStorage are those whose disks the CSI driver's token could attach elsewhere, as "NAME (STORAGE)".
	ControlPlanesOnCSIStorage Texts `hcl:"control_planes_on_csi_storage"`
}

func (b *builder) tokens() Tokens {
	disksOn := onlyIf(b.Schedulable, input.Of("nodes")).Or(input.Of("workers"))
	return Tokens{
		NodeCluster: onlyIf(input.Of(b.Prefix != b.in.Name.V), b.in.Name), CSIDisksOn: b.in.CSI.V.DisksOn.Or(disksOn),
		CephClient: b.in.Ceph.V.Name.Or(input.Of("k8s-" + b.Prefix)), ControlPlanesOnCSIStorage: b.controlPlanesOnCSIStorage(),
	}
}

func (b *builder) controlPlanesOnCSIStorage() Texts {
	storages, found := b.in.CSI.V.Storages, []string{}
	unknown := storages.Unknown
	for _, name := range b.controlPlanes().nodes {
		storage := b.Nodes[name].Storage
		unknown = unknown || storage.Unknown && storages.Set
		if _, shared := storages.V[storage.V]; shared {
			found = append(found, name+" ("+storage.V+")")
		}
	}
	return unknownIf(unknown, found)
}
