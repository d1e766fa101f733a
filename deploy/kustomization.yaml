apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# `kubectl delete -k` follows this order too. With the CRDs going first, a Fleet that goes with the
# namespace keeps its machines.
sortOptions:
  order: fifo
resources:
  - ../crds
  - namespace.yaml
  - roles.yaml
  - account.yaml
  - controller.yaml
