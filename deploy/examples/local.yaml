# Two "machines" that are process groups on the controller's own host. They cost nothing and need
# no cloud account. The controller must run with --enable-local, since `setup` runs as its user.
apiVersion: gpufleet.dev/v1alpha1
kind: Backend
metadata:
  name: local
spec:
  type: local
---
apiVersion: gpufleet.dev/v1alpha1
kind: Fleet
metadata:
  name: local
spec:
  nodes: 2
  backends: [local]
  instanceTypes: [local] # so that an ARM host matches too
  setup: |
    echo "machine $GPUFLEET_INDEX of $GPUFLEET_NODES in $GPUFLEET_FLEET"
