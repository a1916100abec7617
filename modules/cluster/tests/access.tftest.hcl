# These runs only plan, against the Proxmox that PVE_* names. They expect pvesim's world.

variables {
  name               = "prod"
  kubernetes_version = "1.34.3"
  template           = "ubuntu-shared"
  storage            = "ceph-vm"
  network            = { bridge = "vmbr0", api_vip = "192.0.2.10" }
  install_addons     = false
}

run "k3s_needs_no_way_to_etcd_and_its_tokens_see_one_pool" {
  command = plan

  variables {
    distribution  = "k3s"
    control_plane = { count = 1, ha = false }
    csi           = { storages = { local-lvm = {} } }
  }

  assert {
    condition     = pve_k8s_node_vm.control_plane["prod-cp-1"].etcd == null && length(pve_ha_group.control_plane) == 0
    error_message = "k3s removes its own etcd members, and HA was switched off."
  }
  assert {
    condition     = pve_ccm_token.this[0].pool == "prod" && pve_csi_token.this[0].pool == "prod"
    error_message = "A token sees more than the cluster's pool."
  }
}

run "a_tunnel_keeps_the_modules_own_credentials" {
  command = plan

  variables {
    distribution  = "kubeadm"
    control_plane = { count = 1 }
    kubernetes    = { server = "https://127.0.0.1:16443" }
    etcd          = { endpoints = ["https://127.0.0.1:12379"] }
  }

  assert {
    condition     = pve_k8s_node_vm.control_plane["prod-cp-1"].kubernetes.server == "https://127.0.0.1:16443" && !local.brings_own_kubeconfig
    error_message = "The tunnel to the API server was dropped."
  }
  assert {
    condition     = one(pve_k8s_node_vm.control_plane["prod-cp-1"].etcd.endpoints) == "https://127.0.0.1:12379" && !local.brings_own_etcd
    error_message = "The tunnel to etcd was dropped."
  }
}

run "custom_needs_only_workers" {
  command = plan

  variables {
    distribution       = "custom"
    kubernetes_version = null
    network            = { bridge = "vmbr0" }
    worker_pools       = { general = { count = 1 } }
    user_data          = "#!/bin/sh\ntrue\n"
  }

  assert {
    condition     = length(concat(pve_k8s_secrets.this[*].cluster, pve_ccm_token.this[*].cluster, pve_k8s_cluster.this[*].name)) == 0
    error_message = "It planned secrets, a token or a cluster."
  }
}

run "only_the_pinned_file_gets_the_modules_edits" {
  command = plan

  variables {
    distribution  = "kubeadm"
    control_plane = { count = 1 }
    csi           = { storages = { local-lvm = {} } }
    addons = {
      cni = { install = true, content = "{ apiVersion: v1, kind: Namespace, metadata: { name: cni } }" }
      ccm = { install = true, url = "https://mirror.example.com/ccm.yml" }
      csi = { install = true, url = "https://mirror.example.com/csi.yml", checksum = "sha256:0000000000000000000000000000000000000000000000000000000000000000" }
    }
  }

  assert {
    condition     = length(local.addon_manifests.cni.replace) + length(local.addon_manifests.csi.replace) + length(local.addon_manifests.csi.omit) == 0
    error_message = "Another manifest has the pinned one's edits."
  }
  assert {
    condition     = length(local.addon_manifests.ccm.replace) > 0
    error_message = "A mirror has lost the pinned file's edits."
  }
}

run "a_pool_has_a_template_of_its_own_image" {
  command = plan

  variables {
    distribution  = "k3s"
    control_plane = { count = 1 }
    worker_pools  = { a = { count = 1, image = { url = "https://images.example.com/a.img", checksum = "sha256:0000000000000000000000000000000000000000000000000000000000000000" } } }
  }

  assert {
    condition     = pve_k8s_template.pool["a"].image.url == "https://images.example.com/a.img"
    error_message = "The pool's template has another image."
  }
}

run "flannel_gets_the_pod_network" {
  command = plan

  variables {
    distribution  = "kubeadm"
    control_plane = { count = 1 }
    network       = { bridge = "vmbr0", api_vip = "192.0.2.10", pod_cidr = "10.42.0.0/16" }
    addons        = { cni = { install = true } }
  }

  assert {
    condition     = pve_k8s_cluster.this[0].manifests["addon/cni"].replace["10.244.0.0/16"] == "10.42.0.0/16"
    error_message = "flannel keeps its own pod network."
  }
}
