{ apiVersion: v1, kind: Namespace, metadata: { name: csi-proxmox } }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: csi-node, namespace: csi-proxmox }
spec:
  selector: { matchLabels: { app: csi-node } }
  template:
    metadata: { labels: { app: csi-node } }
    spec:
      containers: [{ name: node, image: pause }]
      tolerations:
        - { key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: csi-controller, namespace: csi-proxmox }
spec:
  selector: { matchLabels: { app: csi-controller } }
  template:
    metadata: { labels: { app: csi-controller } }
    spec:
      serviceAccountName: proxmox-csi-plugin-controller
      containers:
        - name: proxmox-csi-plugin-controller
          image: pause
