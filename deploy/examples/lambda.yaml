# One H100 on Lambda, which is billed until the Fleet is deleted. First:
#   kubectl create secret generic lambda --from-literal=apiKey="$LAMBDA_API_KEY"
apiVersion: gpufleet.dev/v1alpha1
kind: Backend
metadata:
  name: lambda
spec:
  type: lambda
  secretRef:
    name: lambda
---
apiVersion: gpufleet.dev/v1alpha1
kind: Fleet
metadata:
  name: h100
spec:
  nodes: 1
  backends: [lambda]
  resources:
    gpu: "H100:1"
  maxPrice: 5
