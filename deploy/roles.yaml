# Every right that gpufleet grants. The kustomization, the chart and the tests all bind these.

# What the controller does in a namespace that it serves. Bound cluster-wide, or in each namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpufleet-controller
  labels:
    app.kubernetes.io/name: gpufleet
rules:
  # Users write these; the controller only patches their finalizers.
  - apiGroups: [gpufleet.dev]
    resources: [backends, clusters, fleets]
    verbs: [get, list, watch, patch]
  - apiGroups: [gpufleet.dev]
    resources: [instances, placementgroups]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [gpufleet.dev]
    resources:
      - backends/status
      - clusters/status
      - fleets/status
      - instances/status
      - placementgroups/status
    verbs: [patch]
  # Only the Secrets that a manifest names are read, but RBAC cannot say so. Creating is for a
  # Backend's SSH key, and patching for the finalizer that keeps credentials until machines are gone.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch]
  # The host lists. None is ever deleted, but handing one to a new Fleet of the same name changes its
  # owner, which takes that right under OwnerReferencesPermissionEnforcement.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # To learn whether the namespace is being deleted. A RoleBinding grants this on its own alone.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
# The six objects that the controller reads outside the namespaces that it serves.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpufleet-discovery
  labels:
    app.kubernetes.io/name: gpufleet
rules:
  # To learn whether they are too old, or are being deleted.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - backends.gpufleet.dev
      - clusters.gpufleet.dev
      - fleets.gpufleet.dev
      - instances.gpufleet.dev
      - placementgroups.gpufleet.dev
    verbs: [get]
  # Without --owner, the owner is derived from its UID.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
---
# Bound only in the controller's own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpufleet-election
  labels:
    app.kubernetes.io/name: gpufleet
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpufleet-view
  labels:
    app.kubernetes.io/name: gpufleet
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [gpufleet.dev]
    resources: [backends, clusters, fleets, instances, placementgroups]
    verbs: [get, list, watch]
  - apiGroups: [gpufleet.dev]
    resources: [fleets/scale]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpufleet-edit
  labels:
    app.kubernetes.io/name: gpufleet
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [gpufleet.dev]
    resources: [clusters, fleets]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [gpufleet.dev]
    resources: [fleets/scale]
    verbs: [update, patch]
  # To annotate a machine or have it replaced. An Instance's spec is immutable.
  - apiGroups: [gpufleet.dev]
    resources: [instances]
    verbs: [update, patch, delete, deletecollection]
---
# Backends hold the ceilings on spending, so those whom they limit may not change them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpufleet-admin
  labels:
    app.kubernetes.io/name: gpufleet
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [gpufleet.dev]
    resources: [backends]
    verbs: [create, update, patch, delete, deletecollection]
