apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleets.gpufleet.dev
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
    kind: Fleet
    listKind: FleetList
    plural: fleets
    singular: fleet
    shortNames: [gfleet]
    categories: [gpufleet]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.nodes
          statusReplicasPath: .status.nodes
          labelSelectorPath: .status.selector
      additionalPrinterColumns:
        - name: Nodes
          type: integer
          jsonPath: .spec.nodes
        - name: Available
          type: integer
          jsonPath: .status.readyNodes
        - name: GPU
          type: string
          jsonPath: .spec.resources.gpu
        - name: Cost/h
          type: number
          jsonPath: .status.hourlyCost
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Outdated
          type: integer
          jsonPath: .status.outdatedNodes
          priority: 1
        - name: Cluster
          type: string
          jsonPath: .spec.cluster
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: A number of like machines, rented wherever they are cheapest.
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
              description: The machines that are wanted.
              type: object
              default: {}
              properties:
                nodes:
                  description: How many machines. kubectl scale, an HPA or KEDA may set it.
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 5000
                  default: 1
                resources:
                  description: >-
                    The hardware of each machine. A lone value means exactly that; 8.. means 8
                    or more.
                  type: object
                  properties:
                    gpu:
                      description: >-
                        Vendor, models, memory of each and count, between colons and in any order,
                        such as H100:8, A10,L4:1..2 or 24GB..:2. 0 means no GPU.
                      x-kubernetes-int-or-string: true
                      maxLength: 256
                    cpu:
                      description: >-
                        Virtual CPUs and architecture, such as 16.. or arm:8. The CPU is x86 unless
                        this says arm, the GPU is a Grace superchip, or instanceTypes is set.
                      x-kubernetes-int-or-string: true
                      maxLength: 256
                    memory:
                      description: Memory, such as 64GB.. or 32..128GB. A bare number is GB.
                      x-kubernetes-int-or-string: true
                      maxLength: 256
                    disk:
                      description: >-
                        Disk, such as 500GB.. Where the size can be chosen it is the least that
                        fits, or 100 GB.
                      x-kubernetes-int-or-string: true
                      maxLength: 256
                    gpuTotalMemory:
                      description: Memory of all GPUs together, such as 160GB..
                      x-kubernetes-int-or-string: true
                      maxLength: 256
                    gpuComputeCapability:
                      description: The least NVIDIA compute capability, in quotes, such as "8.0".
                      type: string
                      maxLength: 8
                      pattern: ^[0-9]+\.[0-9]+$
                    gpuFormFactor:
                      description: How the GPUs are mounted.
                      type: string
                      enum: [SXM, PCIe]
                backends:
                  description: The Backends to use. Left out, all in the namespace.
                  type: array
                  maxItems: 64
                  items:
                    type: string
                    minLength: 1
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                regions:
                  description: The regions that are allowed. Left out, all.
                  type: array
                  maxItems: 256
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                zones:
                  description: The zones that are allowed. Left out, all.
                  type: array
                  maxItems: 256
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                instanceTypes:
                  description: The instance types that are allowed. Left out, all.
                  type: array
                  maxItems: 256
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                spotPolicy:
                  description: >-
                    Whether to rent machines that the cloud may take back. One that is taken is
                    replaced.
                  type: string
                  enum: [OnDemand, Spot, Any]
                  default: OnDemand
                maxPrice:
                  description: The most US dollars an hour for one machine.
                  type: number
                  minimum: 0
                  maximum: 1000000
                  exclusiveMinimum: true
                maxHourlyCost:
                  description: >-
                    The most US dollars an hour for the whole Fleet, at launch prices. Lowering
                    it stops launches and destroys nothing.
                  type: number
                  minimum: 0
                  maximum: 1000000
                reservation:
                  description: A cloud's capacity reservation to launch into.
                  type: string
                  maxLength: 512
                  minLength: 1
                placement:
                  description: >-
                    Cluster puts all machines in one backend, zone, instance type and placement
                    group, all or nothing.
                  type: string
                  enum: [Any, Cluster]
                  default: Any
                interconnect:
                  description: >-
                    Whether a Cluster placement gets a fast fabric (EFA, GPUDirect, InfiniBand
                    or RoCE): where one is to be had (Preferred), always (Required) or never (None).
                  type: string
                  enum: [Preferred, Required, None]
                  default: Preferred
                cluster:
                  description: The Cluster that this Fleet is a pool of.
                  type: string
                  minLength: 1
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                image:
                  description: >-
                    The cloud's name for an image. Left out, one is chosen by GPU and CPU architecture.
                  type: string
                  maxLength: 1024
                gpuDriver:
                  description: The GPU driver and container toolkit.
                  type: object
                  properties:
                    install:
                      description: Auto installs them where the image has none that works.
                      type: string
                      enum: [Auto, Never]
                      default: Auto
                    branch:
                      description: The driver branch to install, in quotes, such as "580".
                      type: string
                      maxLength: 16
                      pattern: ^[0-9]+(\.[0-9]+)*$
                sshKeys:
                  description: Public keys to authorize, each a line of authorized_keys.
                  type: array
                  maxItems: 64
                  items:
                    type: string
                    minLength: 1
                    maxLength: 16384
                setup:
                  description: >-
                    A script that root runs on each new machine, when its GPU driver and disks
                    are in place and before it joins. It sees GPUFLEET_FLEET, GPUFLEET_INDEX and
                    GPUFLEET_NODES.
                  type: string
                  maxLength: 262144
                env:
                  description: >-
                    Variables for setup. They travel in user data, which anyone on the machine
                    can read.
                  type: array
                  maxItems: 128
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name:
                        description: The variable's name.
                        type: string
                        maxLength: 128
                        pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                      value:
                        description: Its value.
                        type: string
                        maxLength: 32768
                      secretKeyRef:
                        description: The Secret and key that hold its value.
                        type: object
                        required: [name, key]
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
                    x-kubernetes-validations:
                      - rule: '!(has(self.value) && has(self.secretKeyRef))'
                        message: give value or secretKeyRef, not both
                ingress:
                  description: >-
                    What is open from outside. SSH is open to all unless a rule covers port 22.
                    A Backend's machines reach each other freely.
                  type: array
                  maxItems: 32
                  items:
                    type: object
                    required: [ports]
                    properties:
                      ports:
                        description: >-
                          A port or a range, or a list of them; TCP unless one ends in /udp, such
                          as 443, 8000-8100 or 53/udp.
                        x-kubernetes-preserve-unknown-fields: true
                      from:
                        description: The CIDRs that may connect. Left out, any IPv4 address.
                        type: array
                        maxItems: 32
                        items:
                          type: string
                          maxLength: 64
                volumes:
                  description: Volumes for each machine, formatted only when blank.
                  type: array
                  maxItems: 8
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name, size, mountPath]
                    properties:
                      name:
                        description: A name, unique in the Fleet.
                        type: string
                        maxLength: 32
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      size:
                        description: Its size, such as 500GB or 2TB. A bare number is GB.
                        x-kubernetes-int-or-string: true
                        maxLength: 256
                      format:
                        description: The file system.
                        type: string
                        enum: [ext4, xfs]
                        default: ext4
                      mountPath:
                        description: Where it is mounted.
                        type: string
                        maxLength: 256
                        pattern: ^(/[A-Za-z0-9_][-A-Za-z0-9_.]*)+$
                      reclaimPolicy:
                        description: >-
                          Under Retain the volume outlives its machine. That index's next machine
                          is rented in the same zone, and gets it.
                        type: string
                        enum: [Delete, Retain]
                        default: Delete
                tags:
                  description: Tags for cloud resources. One that a cloud cannot take is dropped
                    there.
                  type: object
                  maxProperties: 40
                  additionalProperties:
                    type: string
                    maxLength: 256
                  x-kubernetes-validations:
                    - rule: self.all(key, !key.startsWith('gpufleet-'))
                      message: tags that start with gpufleet- are the controller's own
                labels:
                  description: Labels for the joined node or worker.
                  type: object
                  maxProperties: 64
                  additionalProperties:
                    type: string
                    maxLength: 63
                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                taints:
                  description: Taints for the joined Kubernetes node.
                  type: array
                  maxItems: 32
                  items:
                    type: object
                    required: [key, effect]
                    properties:
                      key:
                        description: The taint's key.
                        type: string
                        maxLength: 316
                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      value:
                        description: Its value.
                        type: string
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      effect:
                        description: Its effect.
                        type: string
                        enum: [NoSchedule, PreferNoSchedule, NoExecute]
                health:
                  description: When a machine counts as ready, and when it is replaced.
                  type: object
                  properties:
                    checks:
                      description: >-
                        What must pass, over SSH, for a machine to be ready. Without checks it
                        need only be on, with an address, and joined to any Cluster.
                      type: array
                      maxItems: 3
                      x-kubernetes-list-type: set
                      items:
                        type: string
                        enum: [Setup, GPU, Fabric]
                    bootTimeout:
                      description: >-
                        The time that a new machine has to become ready, before another takes
                        its place.
                      type: string
                      maxLength: 64
                      pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                      default: 20m
                    replaceAfter:
                      description: >-
                        How long a once-ready machine may fail before another takes its place;
                        left out, for ever. Repairs wait while several machines fail and they
                        are over a third of the Fleet.
                      type: string
                      maxLength: 64
                      pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                batchSize:
                  description: The most machines starting at one time. Left out, no bound.
                  type: integer
                  minimum: 1
                  maximum: 5000
                update:
                  description: >-
                    What happens to a machine that no longer fits resources or an allow-list,
                    or whose image, setup, env, gpuDriver, volumes, placement, interconnect or
                    cluster has changed.
                  type: object
                  properties:
                    strategy:
                      description: Only Rolling replaces outdated machines.
                      type: string
                      enum: [OnDelete, Rolling]
                      default: OnDelete
                    maxUnavailable:
                      description: How many fewer than nodes may be ready during a rolling update.
                      type: integer
                      minimum: 0
                      maximum: 5000
                      default: 1
                    maxSurge:
                      description: >-
                        How many more than nodes may exist, so that a replacement starts first,
                        under a spare index.
                      type: integer
                      minimum: 0
                      maximum: 1000
                      default: 0
                  x-kubernetes-validations:
                    - rule: >-
                        self.strategy != 'Rolling' || self.maxUnavailable > 0 || self.maxSurge
                        > 0
                      message: maxUnavailable and maxSurge cannot both be 0
                scaleDown:
                  description: >-
                    With Manual, lowering nodes removes nothing: you delete the surplus Instances.
                  type: string
                  enum: [Drain, Manual]
                  default: Drain
                drainTimeout:
                  description: >-
                    How long a workload may hold a machine. Left out, for ever, but 15m on expiry
                    or deletion.
                  type: string
                  maxLength: 64
                  pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                expiresAt:
                  description: When to release every machine, even protected ones, in RFC 3339.
                  type: string
                  format: date-time
                paused:
                  description: >-
                    Suspends launches and removals, as does the annotation gpufleet.dev/paused:
                    "true". Status is still kept, and deleting the Fleet still releases its machines.
                  type: boolean
                  default: false
                deletionPolicy:
                  description: >-
                    Whether deleting the Fleet destroys its machines (Delete) or lets them run
                    on, and bill (Retain).
                  type: string
                  enum: [Delete, Retain]
                  default: Delete
              x-kubernetes-validations:
                - rule: >-
                    !has(self.interconnect) || self.interconnect != 'Required' || self.placement
                    == 'Cluster'
                  message: interconnect Required needs placement Cluster
                - rule: '!has(self.reservation) || self.spotPolicy != ''Spot'''
                  message: a reservation cannot be used with spotPolicy Spot
            status:
              description: What the controller has observed.
              type: object
              default:
                observedGeneration: -1
              properties:
                nodes:
                  description: Instances, in any phase.
                  type: integer
                  format: int32
                readyNodes:
                  description: Instances that are Ready.
                  type: integer
                outdatedNodes:
                  description: Instances that an update would replace.
                  type: integer
                hourlyCost:
                  description: What they cost, in US dollars an hour.
                  type: number
                selector:
                  description: The label selector of the Fleet's Instances.
                  type: string
                resources:
                  description: spec.resources, as it was understood.
                  type: object
                  additionalProperties:
                    type: string
                mayLaunch:
                  description: >-
                    Whether every Backend has been searched for machines that this Fleet already
                    has.
                  type: boolean
                launchFailures:
                  description: Launches that failed in a row.
                  type: object
                  properties:
                    count:
                      description: How many.
                      type: integer
                    rounds:
                      description: How often the delay has doubled.
                      type: integer
                    message:
                      description: The last failure.
                      type: string
                    after:
                      description: When a machine last became ready before them.
                      type: string
                      format: date-time
                ingressDigest:
                  description: Identifies the ingress that the cloud's firewalls were last given.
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
