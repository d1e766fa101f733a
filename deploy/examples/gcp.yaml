# One L4 on Compute Engine, which is billed until the Fleet is deleted. First:
#   kubectl create secret generic gcp --from-file=credentials.json=key.json
# docs/clouds/gcp.md lists the permissions that the service account needs, and shows a cluster.
apiVersion: gpufleet.dev/v1alpha1
kind: Backend
metadata:
  name: gcp
spec:
  type: gcp
  secretRef:
    name: gcp
  regions: [us-central1, europe-west4]
---
apiVersion: gpufleet.dev/v1alpha1
kind: Fleet
metadata:
  name: l4
spec:
  nodes: 1
  backends: [gcp]
  resources:
    gpu: "L4:1"
  maxPrice: 1.5
