# The makers' manifests that the module installs, and its edits to each.

locals {
  # Go adds this file to the roots that it trusts, and ignores it when the Secret has no CA.
  trust_proxmox_ca = "            - name: SSL_CERT_FILE\n              value: /etc/proxmox/ca.crt\n"

  # The range stands between quotes in flannel's JSON, so these keys end without one.
  flannel_ipv6 = local.has.ipv6 && local.has.bootstrap ? "\", \"EnableIPv6\": true, \"IPv6Network\": \"${local.ipv6_ranges.pod_cidr}" : ""

  ccm_tolerations     = join("", [for toleration in local.tolerations.ccm : "        - ${jsonencode(toleration)}\n"])
  metallb_tolerations = join("", [for toleration in local.tolerations.metallb : ", ${jsonencode(toleration)}"])

  pinned_addons = {
    cni = {
      url      = "https://raw.githubusercontent.com/flannel-io/flannel/v0.28.9/Documentation/kube-flannel.yml"
      checksum = "sha256:e875824be2f552b45711dbda91af81b17eb961d00025d914d9fef18fad8f09c0"
      replace = {
        "10.244.0.0/16" = "${local.layout.network.pod_cidr}${local.flannel_ipv6}"
        # A node without flannel never gets Ready, whatever the effect of its taints.
        "      - operator: Exists\n        effect: NoSchedule\n" = "      - operator: Exists\n"
      }
      omit = []
    }
    ccm = {
      url      = "https://raw.githubusercontent.com/sergelogvinov/proxmox-cloud-controller-manager/v0.13.1/docs/deploy/cloud-controller-manager.yml"
      checksum = "sha256:1788cca3dc84ce508e0cb96e2ddb9bd1d9ce34a9757b6edc9c30447218f54acf"
      # Cluster DNS, and some CNIs, do not start until the CCM has initialised a node. So it may need neither.
      replace = {
        "      enableServiceLinks: false\n" = "      enableServiceLinks: false\n      hostNetwork: true\n      dnsPolicy: Default\n"
        "      tolerations:\n"              = "      tolerations:\n        - { key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule }\n${local.ccm_tolerations}"
        "imagePullPolicy: Always"           = "imagePullPolicy: IfNotPresent"
        "          env:\n"                  = "          env:\n${local.trust_proxmox_ca}"
      }
      omit = []
    }
    csi = {
      # The other two manifests beside it bring StorageClasses of their own, and one runs the image edge.
      url      = "https://raw.githubusercontent.com/sergelogvinov/proxmox-csi-plugin/v0.19.1/docs/deploy/proxmox-csi-plugin-release.yml"
      checksum = "sha256:23b6448a0a4a992bcced36a0d7fae4a06b3e1bf266d45bd2ce97ade0725e8f6c"
      replace = merge(
        {
          # Pods of a tainted pool mount volumes too.
          "      tolerations:\n"                    = "      tolerations:\n        - { operator: Exists }\n"
          "- name: proxmox-csi-plugin-controller\n" = "- name: proxmox-csi-plugin-controller\n          env:\n${local.trust_proxmox_ca}"
        },
        {
          for line in ["      serviceAccountName: proxmox-csi-plugin-controller\n"] :
          line => "${line}      tolerations: ${jsonencode(local.tolerations.controllers)}\n" if length(local.tolerations.controllers) > 0
        },
      )
      omit = ["Namespace/csi-proxmox"]
    }
    metallb = {
      url      = "https://raw.githubusercontent.com/metallb/metallb/v0.16.1/config/manifests/metallb-native.yaml"
      checksum = "sha256:bf25feebb7582ca7df845efd52ffbc2960d6cbf4cfc972f47fded9f788b67f0b"
      replace = merge(
        {
          # A tainted pool may run the ingress, and the pool is admitted only once the controller runs somewhere.
          "      tolerations:\n"                   = "      tolerations:\n      - { operator: Exists }\n"
          "      serviceAccountName: controller\n" = "      serviceAccountName: controller\n      tolerations: [{ key: node-role.kubernetes.io/control-plane, operator: Exists }${local.metallb_tolerations}]\n"
        },
        !local.with_tokens.ignore_exclude_lb ? {} : {
          "        env:\n        - name: METALLB_NODE_NAME\n" = "        - --ignore-exclude-lb\n        env:\n        - name: METALLB_NODE_NAME\n"
        },
      )
      omit = []
    }
  }
}
