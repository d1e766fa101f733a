apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpufleet
  namespace: gpufleet-system
  labels:
    app.kubernetes.io/name: gpufleet
    app.kubernetes.io/component: controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpufleet-controller
  labels:
    app.kubernetes.io/name: gpufleet
    app.kubernetes.io/component: controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-controller}
subjects:
  - {kind: ServiceAccount, name: gpufleet, namespace: gpufleet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpufleet-discovery
  labels:
    app.kubernetes.io/name: gpufleet
    app.kubernetes.io/component: controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-discovery}
subjects:
  - {kind: ServiceAccount, name: gpufleet, namespace: gpufleet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpufleet-election
  namespace: gpufleet-system
  labels:
    app.kubernetes.io/name: gpufleet
    app.kubernetes.io/component: controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-election}
subjects:
  - {kind: ServiceAccount, name: gpufleet, namespace: gpufleet-system}
