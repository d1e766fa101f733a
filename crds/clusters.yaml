apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusters.gpufleet.dev
  labels:
    app.kubernetes.io/name: gpufleet
  annotations:
    gpufleet.dev/schema: '1'
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: gpufleet.dev
  scope: Namespaced
  names:
    kind: Cluster
    listKind: ClusterList
    plural: clusters
    singular: cluster
    shortNames: [gcluster]
    categories: [gpufleet]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Fleets
          type: integer
          jsonPath: .status.fleets
        - name: Nodes
          type: integer
          jsonPath: .status.nodes
        - name: Available
          type: integer
          jsonPath: .status.readyNodes
        - name: Cost/h
          type: number
          jsonPath: .status.hourlyCost
        - name: Backend
          type: string
          jsonPath: .status.backend
        - name: Region
          type: string
          jsonPath: .status.region
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: >-
            Fleets that work together, and the server that their machines join. Deleting it destroys
            nothing: it stays until its Fleets are gone.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
              properties:
                name:
                  type: string
                  maxLength: 63
            spec:
              description: What its Fleets share.
              type: object
              default: {}
              properties:
                backends:
                  description: Narrows the Backends of every member Fleet.
                  type: array
                  maxItems: 64
                  items:
                    type: string
                    minLength: 1
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                regions:
                  description: Narrows the regions of every member Fleet.
                  type: array
                  maxItems: 256
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                colocate:
                  description: >-
                    Keeps the member Fleets together, in a Backend and region that can supply
                    every one of them.
                  type: boolean
                  default: true
                maxHourlyCost:
                  description: The most US dollars an hour over all members, at launch prices.
                  type: number
                  minimum: 0
                  maximum: 1000000
                join:
                  description: >-
                    The server that machines join. Its host must be named by --allow-endpoint.
                  type: object
                  properties:
                    gpustack:
                      description: Machines become workers of a GPUStack cluster.
                      type: object
                      required: [serverURL, clusterName, apiKeySecretRef]
                      properties:
                        serverURL:
                          description: The server, as machines reach it.
                          type: string
                          maxLength: 2048
                          pattern: ^https?://
                        clusterName:
                          description: The cluster's name on the server.
                          type: string
                          maxLength: 253
                          minLength: 1
                        apiKeySecretRef:
                          description: An API key that may manage workers.
                          type: object
                          required: [name]
                          properties:
                            name:
                              description: Name of a Secret in this namespace.
                              type: string
                              minLength: 1
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            key:
                              description: Key in the Secret.
                              type: string
                              maxLength: 253
                              minLength: 1
                              default: apiKey
                        proxyMode:
                          description: How the server reaches the worker. Tunnel needs no open
                            port.
                          type: string
                          enum: [Tunnel, Worker, Direct]
                          default: Tunnel
                        image:
                          description: The worker's container image. Left out, the server's choice.
                          type: string
                          maxLength: 1024
                          minLength: 1
                    kubernetes:
                      description: Machines become nodes of a Kubernetes cluster.
                      type: object
                      required: [kubeconfigSecretRef]
                      properties:
                        kubeconfigSecretRef:
                          description: A kubeconfig for that cluster, with its credentials inline.
                          type: object
                          required: [name]
                          properties:
                            name:
                              description: Name of a Secret in this namespace.
                              type: string
                              minLength: 1
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            key:
                              description: Key in the Secret.
                              type: string
                              maxLength: 253
                              minLength: 1
                              default: kubeconfig
                        distribution:
                          description: How nodes join it.
                          type: string
                          enum: [Kubeadm, K3s]
                          default: Kubeadm
                        serverURL:
                          description: The API server, as machines reach it. Left out, that cluster's
                            own.
                          type: string
                          maxLength: 2048
                          pattern: ^https://
                        version:
                          description: The version to install. Left out, that cluster's own.
                          type: string
                          maxLength: 64
                          minLength: 1
                        tokenSecretRef:
                          description: >-
                            A join token, for those who will not let the controller make bootstrap
                            tokens.
                          type: object
                          required: [name]
                          properties:
                            name:
                              description: Name of a Secret in this namespace.
                              type: string
                              minLength: 1
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            key:
                              description: Key in the Secret.
                              type: string
                              maxLength: 253
                              minLength: 1
                              default: token
                  x-kubernetes-validations:
                    - rule: '!(has(self.gpustack) && has(self.kubernetes))'
                      message: give gpustack or kubernetes, not both
            status:
              description: What the controller has observed.
              type: object
              default:
                observedGeneration: -1
              properties:
                fleets:
                  description: Member Fleets.
                  type: integer
                nodes:
                  description: Their Instances, in any phase.
                  type: integer
                readyNodes:
                  description: Those that are Ready.
                  type: integer
                hourlyCost:
                  description: What they cost, in US dollars an hour.
                  type: number
                backend:
                  description: With colocate, the Backend that the members share.
                  type: string
                region:
                  description: With colocate, the region that the members share.
                  type: string
                secrets:
                  description: The Secrets that carry this object's finalizer.
                  type: array
                  items:
                    type: string
                observedGeneration:
                  description: >-
                    The generation that this status is about; -1 until the controller has seen
                    the object.
                  type: integer
                  format: int64
                conditions:
                  description: Ready, and Reconciling or Stalled while they hold.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type:
                        description: Ready, Reconciling or Stalled.
                        type: string
                      status:
                        description: True or False.
                        type: string
                      reason:
                        description: One word for the state.
                        type: string
                      message:
                        description: What is wrong, and what to do.
                        type: string
                      lastTransitionTime:
                        description: When the status last changed.
                        type: string
                        format: date-time
                      observedGeneration:
                        description: The generation that the condition is about.
                        type: integer
                        format: int64
