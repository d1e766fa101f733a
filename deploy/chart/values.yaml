# Required: 1 to 8 of a-z and 0-9, put on every machine. It is how a new cluster finds the machines
# of a lost one, so keep it in Git and never change it.
owner: ""

# Or a whole reference, as one string.
image:
  repository: gpufleet
  # The default is the chart's appVersion.
  tag: ""
  # "sha256:...", which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and the others stand by.
replicas: 1

# The namespaces to serve, and the only ones that the controller gets rights in. Empty means all.
namespaces: []
# Hosts that a manifest may send the controller to: endpoints, catalogs, join servers, SSH hosts.
allowEndpoints: []
# Namespaces whose Backends may use the pod's own cloud identity.
ambientCredentials: []
# More flags for `gpufleet run`, such as --log-format=json.
extraArgs: []
# The container's environment, such as HTTPS_PROXY.
env: []

# The CRDs and ClusterRoles. Turn this off in every release of a cluster but the first.
clusterResources: true

resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 512Mi

serviceAccount:
  # Such as eks.amazonaws.com/role-arn.
  annotations: {}

podAnnotations: {}
podLabels: {}
# Keep the controller off the machines that it rents.
nodeSelector: {}
affinity: {}
tolerations: []
priorityClassName: ""

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
