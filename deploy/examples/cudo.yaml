# One H100 on Cudo (contracted accounts only), billed until the Fleet is deleted. First:
#   kubectl create secret generic cudo --from-literal=apiKey="$CUDO_API_KEY"
apiVersion: gpufleet.dev/v1alpha1
kind: Backend
metadata:
  name: cudo
spec:
  type: cudo
  secretRef:
    name: cudo
  cudo:
    projectID: my-project
---
apiVersion: gpufleet.dev/v1alpha1
kind: Fleet
metadata:
  name: h100
spec:
  nodes: 1
  backends: [cudo]
  resources:
    gpu: "H100:1"
    cpu: "12.."
    memory: 48GB..
    disk: 200GB
  maxPrice: 4
