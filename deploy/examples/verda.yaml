# One H100 on Verda, which is billed until the Fleet is deleted. First:
#   kubectl create secret generic verda --from-literal=clientID="$VERDA_CLIENT_ID" \
#     --from-literal=clientSecret="$VERDA_CLIENT_SECRET"
apiVersion: gpufleet.dev/v1alpha1
kind: Backend
metadata:
  name: verda
spec:
  type: verda
  secretRef:
    name: verda
---
apiVersion: gpufleet.dev/v1alpha1
kind: Fleet
metadata:
  name: h100
spec:
  nodes: 1
  backends: [verda]
  resources:
    gpu: "H100:1"
  maxPrice: 4
