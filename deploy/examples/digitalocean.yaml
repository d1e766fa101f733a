# One H100 on DigitalOcean, which is billed until the Fleet is deleted. First:
#   kubectl create secret generic digitalocean --from-literal=token="$DIGITALOCEAN_TOKEN"
# docs/clouds/digitalocean.md lists the scopes that the token needs.
apiVersion: gpufleet.dev/v1alpha1
kind: Backend
metadata:
  name: digitalocean
spec:
  type: digitalocean
  secretRef:
    name: digitalocean
  regions: [nyc2, tor1]
---
apiVersion: gpufleet.dev/v1alpha1
kind: Fleet
metadata:
  name: h100
spec:
  nodes: 1
  backends: [digitalocean]
  resources:
    gpu: "H100:1"
  maxPrice: 4
