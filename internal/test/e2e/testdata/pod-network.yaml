# A pod network for nodes on one link: a bridge on each, and a route to each other's.
apiVersion: v1
kind: ServiceAccount
metadata: { name: pod-network, namespace: kube-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: pod-network }
rules: [{ apiGroups: [""], resources: [nodes], verbs: [list, watch] }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: pod-network }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pod-network }
subjects: [{ kind: ServiceAccount, name: pod-network, namespace: kube-system }]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: pod-network, namespace: kube-system }
spec:
  selector: { matchLabels: { app: pod-network } }
  template:
    metadata: { labels: { app: pod-network } }
    spec:
      hostNetwork: true
      serviceAccountName: pod-network
      tolerations: [{ operator: Exists }]
      terminationGracePeriodSeconds: 1
      volumes: [{ name: cni, hostPath: { path: /etc/cni/net.d, type: DirectoryOrCreate } }]
      containers:
        - name: routes
          image: mirror.test/kubectl:v1.34.3
          securityContext: { capabilities: { add: [NET_ADMIN] } }
          volumeMounts: [{ name: cni, mountPath: /cni }]
          env: [{ name: NODE, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }]
          command: [busybox, sh, -c]
          args:
            - |
              trap exit TERM # A container's first process ignores it otherwise, and holds up a shutdown.
              fields='{.metadata.name},{.spec.podCIDRs[*]},{.status.addresses[?(@.type=="InternalIP")].address}{"\n"}'
              while :; do
                kubectl get nodes --watch --output "jsonpath=$fields" | while IFS=, read -r name ranges addresses; do
                  [ -n "$ranges" ] && [ -n "$addresses" ] || continue
                  if [ "$name" != "$NODE" ]; then
                    set -- $addresses # IPv4 comes first in both.
                    for range in $ranges; do busybox ip route replace "$range" via "$1" && shift; done
                  elif [ ! -e /cni/10-bridge.conflist ]; then
                    subnets=$(busybox printf ',[{"subnet": "%s"}]' $ranges)
                    echo '{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "isDefaultGateway": true,
                      "ipam": {"type": "host-local", "ranges": ['"${subnets#,}"']}}]}' >/cni/new
                    busybox mv /cni/new /cni/10-bridge.conflist
                  fi
                done
                busybox sleep 2
              done &
              wait
