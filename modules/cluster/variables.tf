# docs/guides/module.md lists every key. Objects have the type any, because Terraform would drop a key
# that a type lacks. The provider decodes them instead, and refuses such a key: see main.tf.

variable "name" {
  description = "The Kubernetes cluster's name. It also names the pool, the nodes and the tokens. It cannot change later."
  type        = string
  nullable    = false
}

variable "distribution" {
  description = "kubeadm, k3s, talos, or custom for user data that was made elsewhere."
  type        = string
  nullable    = false
}

variable "kubernetes_version" {
  description = "The version to install, as in 1.34.3. Required for kubeadm and k3s. Raising it upgrades the nodes in place, control planes first."
  type        = string
  default     = null
}

variable "image" {
  description = "The cloud image to make a template from: url or path, and checksum, which may be the URL of a SHA256SUMS file. storage receives the download; firmware, machine, secure_boot, tpm and the rest are as on pve_k8s_template. Set this or template. A new image marks the nodes outdated."
  type        = any
  default     = null
}

variable "template" {
  description = "An existing template's name, id or ref, in place of image. Naming another marks the nodes outdated."
  type        = string
  default     = null
}

variable "storage" {
  description = "The Proxmox storage for the template and the nodes' disks. Changing it needs rollout.replace."
  type        = string
  nullable    = false
}

variable "hosts" {
  description = "The Proxmox hosts that the cluster may use. Default: all, or network.sdn.hosts. Leaving out one that holds a node needs rollout.replace."
  type        = set(string)
  default     = null
}

variable "pool" {
  description = "An existing Proxmox pool for the VMs. Default: one that the module makes. Changing it moves them."
  type        = string
  default     = null
}

variable "vm_id_range" {
  description = "Where new nodes and templates take their ids from. Default: 1000 to 8999 for nodes, 9000 to 9998 for templates, or the datacenter's next-id range. Changing it touches no VM."
  type        = any
  default     = null
}

variable "memory_overcommit_percent" {
  description = "How far placement may book a host past its memory, in percent. Default 0. Changing it moves no node."
  type        = number
  default     = null
}

variable "tags" {
  description = "Proxmox tags for every node's VM. A pool's own are added to them. Default: the template's, and whatever is added by hand. They change in place."
  type        = set(string)
  default     = null
}

variable "protection" {
  description = "Refuse to destroy or rebuild any node, unless its pool or its entry in node_overrides says otherwise. Default false. Changes in place."
  type        = bool
  default     = null
}

variable "start_on_boot" {
  description = "Start each node's VM when its host boots, unless its pool says otherwise. Default true. Changes in place."
  type        = bool
  default     = null
}

variable "control_plane" {
  description = "The control planes, named NAME-cp-1 and up. Not needed with custom or join. Default: none. Each has 2 cores, 4096 MiB and 32 GiB unless set. Lowering count retires the last ones, and a new size waits for a restart."
  type        = any
  default     = { count = 0 }
  nullable    = false
}

variable "worker_pools" {
  description = "The pools of workers by name. Their nodes are named NAME-POOL-1 and up. Default: none. Each node has 2 cores, 4096 MiB and 32 GiB unless set. Lowering count retires the last ones, and a new size waits for a restart."
  type        = any
  default     = {}
  nullable    = false
}

variable "node_overrides" {
  description = "What sets single nodes apart from their pool, by node name. removed = true takes one out and leaves the others as they are. Default: nothing."
  type        = any
  default     = {}
  nullable    = false
}

variable "network" {
  description = "The nodes' network, on a bridge or an SDN of their own; a second, external one; the API's virtual address; the addresses for ingress; the ranges inside the cluster; and ipv6, for dual stack. mtu is in bytes. Changing a bridge, a VLAN or the addresses needs rollout.replace, and changing mtu, dns, dns_search or ntp marks the nodes outdated. pod_cidr and service_cidr cannot change, nor can ipv6 be added or removed, and with join they are the joined cluster's."
  type        = any
  nullable    = false
}

variable "extra_networks" {
  description = "Further NICs for every pool that lists none of its own, such as one for Ceph: a list of bridge, vlan, mtu, cidr and first_address. Without cidr a NIC uses DHCP. None has a default route. Default: none. Adding one marks the nodes outdated."
  type        = any
  default     = null
}

variable "api_endpoint" {
  description = "The API server's DNS name or load balancer, with or without a port, in place of network.api_vip. Default: that address, else a lone control plane's static one. With kubeadm and k3s, changing it is refused without secrets.endpoint_moved_from."
  type        = string
  default     = null
}

variable "firewall" {
  description = "The Proxmox firewall on every node: deny in, allow out. presets and rules are as on pve_k8s_node_vm, and a rule may name roles. cluster_cidrs holds the nodes of every region, and nat_cidrs what they are translated to on their way to the API. Default: no firewall. Changes in place."
  type        = any
  default     = null
}

variable "username" {
  description = "The nodes' login user. Default: the template's, else the image's. Changing it marks the nodes outdated."
  type        = string
  default     = null
}

variable "ssh_keys" {
  description = "Public keys for that user, and [] for none. Default: the template's. They change on running nodes, through the guest agent."
  type        = list(string)
  default     = null
}

variable "user_data" {
  description = "Your own cloud-config or script for every node whose pool has none. It is merged into the distribution's, or with custom passed on as it is. Default: none. Changing it marks those nodes outdated."
  type        = string
  default     = null
  sensitive   = true
}

variable "vendor_data" {
  description = "With custom, vendor data for every node. Default: none. Changing it marks the nodes outdated."
  type        = string
  default     = null
  sensitive   = true
}

variable "user_data_revision" {
  description = "With custom, any text. When set, its change marks the nodes outdated, and a change of user_data or vendor_data, such as a fresh join token, does not. Default: none."
  type        = string
  default     = null
}

variable "image_repository" {
  description = "A registry mirror for the distribution's own container images. Default: the makers' registry. Changing it marks the nodes outdated."
  type        = string
  default     = null
}

variable "package_repository" {
  description = "A mirror of the distribution's packages, as on pve_k8s_bootstrap. Default: the makers' site. Changing it outdates no node."
  type        = string
  default     = null
}

variable "kube_vip_image" {
  description = "kube-vip's image with its tag. Default: the one that pve_k8s_bootstrap pins. Changing it marks the control planes outdated, if they announce a virtual address."
  type        = string
  default     = null
}

variable "proxy" {
  description = "An HTTP proxy for the nodes' packages, downloads and container runtime: http, https and no_proxy. The cluster's own ranges and names are added to no_proxy. Default: none. Changing it marks the nodes outdated."
  type        = any
  default     = null
  sensitive   = true
}

variable "registries" {
  description = "By a registry's name, as in docker.io: its mirrors, ca_certificate, username and password. Default: none. Changing it marks the nodes outdated."
  type        = any
  default     = null
  sensitive   = true
}

variable "oidc" {
  description = "An OpenID Connect issuer whose tokens the API server accepts: issuer_url, client_id, username_claim, groups_claim, scopes and ca_certificate. Default: none, or with join the joined cluster's. Changing it marks the control planes outdated."
  type        = any
  default     = null
}

variable "rollout" {
  description = "Which changes may take nodes down, in turn, as on pve_k8s_node_vm. Default: only an upgrade of Kubernetes in place."
  type        = any
  default     = {}
  nullable    = false
}

variable "drain" {
  description = "How pods are moved off a node, as on pve_k8s_node_vm and with its defaults. delete_local_volumes counts in the edit that removes a node; apply any other change before that."
  type        = any
  default     = null
}

variable "timeouts" {
  description = "How long a node may take to be created, updated or deleted, and the cluster to become Ready, as durations such as 45m. Default: as on pve_k8s_node_vm and pve_k8s_cluster."
  type        = any
  default     = {}
  nullable    = false
}

variable "kubernetes" {
  description = "How to reach the cluster when not by its own address, as on pve_k8s_node_vm. With only server, the module's own credentials are used. Default: the cluster's own addresses. Changing it touches no node."
  type        = any
  default     = null
}

variable "etcd" {
  description = "How to reach etcd when not on the control planes' addresses, as on pve_k8s_node_vm. With only endpoints, the module's own credentials are used. Default: the cluster's own addresses. Changing it touches no node."
  type        = any
  default     = null
}

variable "secrets" {
  description = "As on pve_k8s_secrets: a new token_rotation rotates kubeadm's join token, and endpoint_moved_from allows a move of the API's address. The defaults are the same."
  type        = any
  default     = {}
  nullable    = false
}

variable "ccm" {
  description = "The Proxmox cloud controller manager's token, as on pve_ccm_token. enabled defaults to true, except with custom, and with join it is the joined cluster's. It must be known at plan. Changing it marks kubeadm's nodes outdated. With k3s it is refused, since a rebuilt server could not join. A new rotation issues a new token."
  type        = any
  default     = {}
  nullable    = false
}

variable "csi" {
  description = "The Proxmox CSI driver's token and StorageClasses, as on pve_csi_token. disks_on defaults to workers, or to nodes if the control planes are schedulable. Default: no CSI driver. Changing it touches no node."
  type        = any
  default     = null
}

variable "ceph" {
  description = "A Ceph pool and client for ceph-csi, as on pve_ceph_client. It needs the provider's ssh. Default: none. Changing it touches no node."
  type        = any
  default     = null
}

variable "install_addons" {
  description = "false leaves the CNI, the CCM, the CSI driver and MetalLB to Helm or GitOps. Their Secrets are still kept current. Default true. Turning it off uninstalls nothing."
  type        = bool
  default     = true
  nullable    = false
}

variable "addons" {
  description = <<-EOT
    Changes to the add-ons cni, ccm, csi and metallb. install overrides install_addons for one. url alone is a mirror of the pinned file;
    url with checksum, or content, is another manifest, which gets none of the module's own edits. replace and omit take their place.
    Default: the pinned manifests. A changed one is applied again.
  EOT
  type        = any
  default     = {}
  nullable    = false
}

variable "manifests" {
  description = "Manifests of your own, as on pve_k8s_cluster. They are applied together with the add-ons. Default: none. A changed one is applied again, and removing one uninstalls nothing."
  type        = any
  default     = {}
  nullable    = false
}

variable "join" {
  description = "Another call's join output. These nodes then join that cluster. Default: none."
  type = object({
    name               = string
    name_prefix        = string
    distribution       = string
    kubernetes_version = string
    api_endpoint       = string
    api_vip            = string
    pod_cidr           = string
    service_cidr       = string
    ccm                = bool
    addresses          = set(string)
    bundle             = string
    kubeconfig         = string
    etcd               = object({ ca_certificate = string, client_certificate = string, client_key = string })
    cluster_cidrs      = optional(set(string), [])
    anchors            = optional(map(string), {})
    region             = optional(string)
    cluster_id         = optional(string)
    ipv6               = optional(object({ pod_cidr = string, service_cidr = string }))
    oidc               = optional(object({ issuer_url = string, client_id = string, username_claim = optional(string), groups_claim = optional(string), scopes = optional(list(string)), ca_certificate = optional(string) }))
  })
  default   = null
  sensitive = true
}

variable "name_prefix" {
  description = "What the names of the nodes, the pool and the tokens start with. Default: name. A call with join needs its own. It cannot change later."
  type        = string
  default     = null
}

variable "members" {
  description = "The member outputs of the calls that join this one, so that the add-ons know their regions and the cluster waits for their nodes. Default: none."
  type = list(object({
    node_names     = list(string)
    control_planes = number
    addresses      = optional(list(string), [])
    ccm            = list(object({ url = string, insecure = bool, token_id = string, token_secret = string, region = string }))
    csi            = list(object({ url = string, insecure = bool, token_id = string, token_secret = string, region = string }))
    ccm_ca         = optional(string)
    csi_ca         = optional(string)
  }))
  default  = []
  nullable = false
}

variable "talos" {
  description = "With distribution = \"talos\", each role's machine configuration: the configs output of modules/talos. Default: none. Changing it rebuilds no node."
  type        = object({ control_plane_config = string, worker_config = string })
  default     = null
  sensitive   = true

  validation {
    condition     = (var.talos != null) == (var.distribution == "talos")
    error_message = "Set talos with distribution = \"talos\", and only then. The configs output of modules/talos fits it."
  }
}

# Not part of var.kubernetes: the VMs refer to that, and this exists only after them.
variable "talos_kubeconfig" {
  description = "With distribution = \"talos\", the administrator's kubeconfig: the kubeconfig output of modules/talos. Default: none. Changing it touches no node."
  type        = string
  default     = null
  sensitive   = true

  validation {
    condition     = (var.talos_kubeconfig != null) == (var.distribution == "talos")
    error_message = "Set talos_kubeconfig with distribution = \"talos\", and only then. Without it nodes could not be drained before they go."
  }
}
