# One L40S on Crusoe, which is billed until the Fleet is deleted. Set projectID, and first:
#   kubectl create secret generic crusoe \
#     --from-literal=accessKey="$CRUSOE_ACCESS_KEY_ID" --from-literal=secretKey="$CRUSOE_SECRET_KEY"
apiVersion: gpufleet.dev/v1alpha1
kind: Backend
metadata:
  name: crusoe
spec:
  type: crusoe
  secretRef:
    name: crusoe
  crusoe:
    projectID: 11111111-2222-3333-4444-555555555555
---
apiVersion: gpufleet.dev/v1alpha1
kind: Fleet
metadata:
  name: l40s
spec:
  nodes: 1
  backends: [crusoe]
  resources:
    gpu: "L40S:1"
    disk: 200GB
  maxPrice: 2
