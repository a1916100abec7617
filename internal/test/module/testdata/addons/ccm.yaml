apiVersion: apps/v1
kind: Deployment
metadata: { name: ccm, namespace: kube-system }
spec:
  selector: { matchLabels: { app: ccm } }
  template:
    metadata: { labels: { app: ccm } }
    spec:
      enableServiceLinks: false
      containers:
        - name: ccm
          image: pause
          imagePullPolicy: Always
          args: [--cloud-provider=proxmox]
          env:
            - { name: UNUSED }
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{ matchExpressions: [{ key: node-role.kubernetes.io/control-plane, operator: Exists }] }]
      tolerations:
        - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
        - { key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule }
