# Two 8-GPU H100 VMs on one InfiniBand fabric, which are billed until the Fleet is deleted. First:
#   kubectl create secret generic nebius --from-literal=serviceAccountID="$SERVICE_ACCOUNT_ID" \
#     --from-literal=publicKeyID="$PUBLIC_KEY_ID" --from-file=privateKey=private.pem
# docs/clouds/nebius.md lists the roles that the service account needs.
apiVersion: gpufleet.dev/v1alpha1
kind: Backend
metadata:
  name: nebius
spec:
  type: nebius
  secretRef:
    name: nebius
  regions: [eu-north1]
---
apiVersion: gpufleet.dev/v1alpha1
kind: Fleet
metadata:
  name: train
spec:
  nodes: 2
  backends: [nebius]
  resources:
    gpu: "H100:8"
  placement: Cluster
  interconnect: Required
  maxHourlyCost: 80
