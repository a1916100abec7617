{ apiVersion: v1, kind: ConfigMap, metadata: { name: flannel, namespace: kube-system }, data: { net-conf.json: '{"Network": "10.244.0.0/16"}' } }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: flannel, namespace: kube-system }
spec:
  selector: { matchLabels: { app: flannel } }
  template:
    metadata: { labels: { app: flannel } }
    spec:
      hostNetwork: true
      tolerations:
      - operator: Exists
        effect: NoSchedule
      containers: [{ name: flannel, image: pause }]
      volumes: [{ name: cni, hostPath: { path: /etc/cni/net.d } }]
