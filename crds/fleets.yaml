apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleets.gpufleet.dev
  labels:
    app.kubernetes.io/name: gpufleet
  annotations:
    gpufleet.dev/schema: '2'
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
          jsonPath: .status.desiredNodes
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
          description: A group of identical machines, rented wherever they are cheapest.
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
              description: The desired machines.
              type: object
              default: {}
              properties:
                nodes:
                  description: >-
                    The number of machines. kubectl scale, an HPA or KEDA can set it. If it is
                    omitted, the controller sets it to 1 in a new Fleet, and to its previous value
                    in an existing Fleet. It is not used with autoscale.
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 5000
                autoscale:
                  description: >-
                    Lets demand set the number of machines. Demand is the joined cluster's
                    unschedulable pods, and the Runs that wait for this Fleet.
                  type: object
                  required: [max]
                  properties:
                    min:
                      description: The number of machines that stay even if they are idle.
                      type: integer
                      minimum: 0
                      maximum: 5000
                      default: 0
                    max:
                      description: The maximum number of machines.
                      type: integer
                      minimum: 0
                      maximum: 5000
                    idleAfter:
                      description: How long a machine can be without work before it is deleted.
                      type: string
                      maxLength: 64
                      pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                      default: 10m
                  x-kubernetes-validations:
                    - rule: self.min <= self.max
                      message: min cannot be greater than max
                resources:
                  description: >-
                    The hardware of each machine. A single value such as 8 means exactly 8. The
                    range 8.. means 8 or more.
                  type: object
                  properties:
                    gpu:
                      description: >-
                        The vendor, models, memory of each GPU and number of GPUs, separated by
                        colons and in any order. Examples are H100:8, A10,L4:1..2 and 24GB..:2. 0
                        means no GPU.
                      x-kubernetes-int-or-string: true
                      maxLength: 256
                    cpu:
                      description: >-
                        Virtual CPUs and architecture, such as 16.. or arm:8. The CPU is x86 unless
                        this says arm, the GPU is a Grace superchip, or instanceTypes is set.
                      x-kubernetes-int-or-string: true
                      maxLength: 256
                    memory:
                      description: >-
                        Memory, such as 64GB.. or 32..128GB. A number without a unit is in GB.
                      x-kubernetes-int-or-string: true
                      maxLength: 256
                    disk:
                      description: >-
                        Disk size, such as 500GB.. (500 GB or more). Where the cloud allows a
                        choice, a machine gets the smallest size that fits, or 100 GB by default.
                      x-kubernetes-int-or-string: true
                      maxLength: 256
                    gpuTotalMemory:
                      description: Memory of all GPUs together, such as 160GB..
                      x-kubernetes-int-or-string: true
                      maxLength: 256
                    gpuComputeCapability:
                      description: The minimum NVIDIA compute capability, in quotes, such as "8.0".
                      type: string
                      maxLength: 8
                      pattern: ^[0-9]+\.[0-9]+$
                    gpuFormFactor:
                      description: How the GPUs are mounted.
                      type: string
                      enum: [SXM, PCIe]
                backends:
                  description: The Backends to use. By default, all Backends in the namespace.
                  type: array
                  maxItems: 64
                  items:
                    type: string
                    minLength: 1
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                regions:
                  description: The allowed regions. By default, all regions.
                  type: array
                  maxItems: 256
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                zones:
                  description: The allowed zones. By default, all zones.
                  type: array
                  maxItems: 256
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                instanceTypes:
                  description: The allowed instance types. By default, all types.
                  type: array
                  maxItems: 256
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                spotPolicy:
                  description: >-
                    Whether to rent spot machines, which the cloud can preempt. A preempted machine
                    is replaced.
                  type: string
                  enum: [OnDemand, Spot, Any]
                  default: OnDemand
                preferences:
                  description: >-
                    Tiers of offers that come before price, best first. An offer is in the first
                    tier whose fields it all matches. Offers in no tier come last.
                  type: array
                  maxItems: 16
                  items:
                    type: object
                    minProperties: 1
                    properties:
                      backends:
                        description: The names of Backends.
                        type: array
                        maxItems: 64
                        items:
                          type: string
                          minLength: 1
                          maxLength: 63
                      regions:
                        description: The names of regions.
                        type: array
                        maxItems: 256
                        items:
                          type: string
                          minLength: 1
                          maxLength: 253
                      gpus:
                        description: GPU models, such as H100 or A100-80GB.
                        type: array
                        maxItems: 64
                        items:
                          type: string
                          minLength: 1
                          maxLength: 64
                      spot:
                        description: >-
                          True for spot offers, and false for on-demand ones. spotPolicy must allow
                          them.
                        type: boolean
                maxPrice:
                  description: The maximum price of one machine, in US dollars an hour.
                  type: number
                  minimum: 0
                  maximum: 1000000
                  exclusiveMinimum: true
                maxHourlyCost:
                  description: >-
                    The maximum cost of the whole Fleet, in US dollars an hour, at launch prices.
                    Lowering it blocks launches, but deletes no machine.
                  type: number
                  minimum: 0
                  maximum: 1000000
                reservation:
                  description: A cloud's capacity reservation to launch into.
                  type: string
                  maxLength: 512
                  minLength: 1
                flexStart:
                  description: >-
                    Rents only GCP's flex-start capacity. A request waits in a queue, where it costs
                    nothing, and its machine runs for a limited time. It cannot be used with a
                    reservation or with spot machines. An edit applies to new requests.
                  type: object
                  properties:
                    maxRunDuration:
                      description: >-
                        How long a machine runs before Google deletes it, from 10m to 7d. The
                        default is 7d.
                      type: string
                      maxLength: 64
                      pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                    maxWait:
                      description: >-
                        How long a request waits in one zone before the next offer is tried: 0, or
                        from 90s to 2h. The default is 2h.
                      type: string
                      maxLength: 64
                      pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                placement:
                  description: >-
                    With Cluster, all machines have the same Backend, zone, instance type and
                    placement group, and the Fleet gets all of them or none.
                  type: string
                  enum: [Any, Cluster]
                  default: Any
                interconnect:
                  description: >-
                    Whether a Fleet with placement Cluster gets a fast fabric (EFA, GPUDirect,
                    InfiniBand or RoCE). Preferred uses a fabric where one is available, Required
                    always uses one, and None never does.
                  type: string
                  enum: [Preferred, Required, None]
                  default: Preferred
                cluster:
                  description: The name of the Cluster object that this Fleet is a member of.
                  type: string
                  minLength: 1
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                image:
                  description: >-
                    The cloud's name for an image. By default, the image is chosen to fit the GPU
                    and the CPU architecture.
                  type: string
                  maxLength: 1024
                container:
                  description: >-
                    Allows Backends that rent containers instead of machines: kubernetes, runpod and
                    vastai. Machines of other Backends ignore it.
                  type: object
                  required: [image]
                  properties:
                    image:
                      description: The container image. Its entry point is not run.
                      type: string
                      minLength: 1
                      maxLength: 1024
                    imagePullSecrets:
                      description: >-
                        Secrets of the type kubernetes.io/dockerconfigjson, to pull the image.
                      type: array
                      maxItems: 16
                      items:
                        type: object
                        required: [name]
                        properties:
                          name:
                            description: Name of a Secret in this namespace.
                            type: string
                            minLength: 1
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                gpuDriver:
                  description: The GPU driver and container toolkit.
                  type: object
                  properties:
                    install:
                      description: Auto installs them if the image has no working ones.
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
                    A script that runs as root on each new machine. It runs after the GPU driver and
                    the disks are ready, and before the machine joins a Cluster. Its environment has
                    GPUFLEET_FLEET, GPUFLEET_INDEX and GPUFLEET_NODES, which is nodes or
                    autoscale.max.
                  type: string
                  maxLength: 262144
                env:
                  description: >-
                    Environment variables for setup. They are sent in the user data, which anyone on
                    the machine can read.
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
                    The ports that are open from outside. SSH is open to all unless a rule covers
                    port 22. A Backend's machines reach each other freely on its private network.
                    Verda, CloudRift, Hot Aisle and Cudo have no such network, and another
                    cloud may have one only with placement Cluster. Without one, these rules also
                    apply between their machines. Backends of type runpod and vastai have none
                    either, and their containers take no ingress.
                  type: array
                  maxItems: 32
                  items:
                    type: object
                    required: [ports]
                    properties:
                      ports:
                        description: >-
                          A port, a range of ports, or a list of these, such as 443, 8000-8100 or
                          53/udp. The protocol is TCP unless the value ends in /udp.
                        x-kubernetes-preserve-unknown-fields: true
                      from:
                        description: The CIDR ranges that can connect. By default, any IPv4 address.
                        type: array
                        maxItems: 32
                        items:
                          type: string
                          maxLength: 64
                service:
                  description: >-
                    Keeps a Service with the Fleet's name, and EndpointSlices of its ready machines.
                    A machine leaves them 10 seconds before it is drained or deleted.
                  type: object
                  required: [ports]
                  properties:
                    ports:
                      description: The ports, which are the same on the Service and the machines.
                      type: array
                      minItems: 1
                      maxItems: 32
                      x-kubernetes-validations:
                        - rule: size(self) == 1 || self.all(p, has(p.name))
                          message: with several ports, each needs a name
                      items:
                        type: object
                        required: [port]
                        properties:
                          name:
                            description: The port's name. It is required if there are several.
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          port:
                            description: The port's number.
                            type: integer
                            minimum: 1
                            maximum: 65535
                          protocol:
                            description: The port's protocol.
                            type: string
                            enum: [TCP, UDP, SCTP]
                            default: TCP
                    addresses:
                      description: >-
                        Which of a machine's addresses is listed. The default is Mesh if the Fleet's
                        Cluster has a network, and otherwise Private.
                      type: string
                      enum: [Mesh, Private, Public]
                volumes:
                  description: >-
                    The volumes of each machine. A volume is formatted only if it is blank.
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
                        description: >-
                          The size, such as 500GB or 2TB. A number without a unit is in GB. The size
                          can only grow.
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
                          When the disk is deleted. DeleteWithFleet deletes it with the Fleet. Until
                          then, it moves to the next machine with the same index, which is rented in
                          the disk's zone. Retain does the same, but keeps the disk after the Fleet
                          is deleted. Delete deletes the disk with its machine.
                        type: string
                        enum: [DeleteWithFleet, Retain, Delete]
                        default: DeleteWithFleet
                tags:
                  description: >-
                    Tags for cloud resources. A tag is omitted on a cloud that does not accept it.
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
                        The checks that must pass before a machine is ready. By default, every check
                        that applies to the machine. With [], a machine only has to be running, have
                        an address, and have joined its Cluster if it has one.
                      type: array
                      maxItems: 4
                      x-kubernetes-list-type: set
                      items:
                        type: string
                        enum: [Setup, GPU, Fabric, Kubelet]
                    loginTimeout:
                      description: >-
                        How long SSH logins to a machine can fail before it counts as ready anyway,
                        with the condition Verified=Unknown. Applies only if checks is omitted.
                      type: string
                      maxLength: 64
                      pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                      default: 5m
                    bootTimeout:
                      description: >-
                        How long a new machine can take to become ready before it is replaced. If
                        checks is omitted, this timeout does not apply while setup runs or after
                        setup has failed.
                      type: string
                      maxLength: 64
                      pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                      default: 20m
                    replaceAfter:
                      description: >-
                        How long a machine that was ready can be unhealthy before it is replaced. By
                        default, it is never replaced. Replacements wait while several machines are
                        unhealthy and they are more than a third of the Fleet.
                      type: string
                      maxLength: 64
                      pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                batchSize:
                  description: >-
                    The maximum number of machines that start at the same time. By default, there is
                    no limit.
                  type: integer
                  minimum: 1
                  maximum: 5000
                update:
                  description: >-
                    What happens to an outdated machine. A machine is outdated if it no longer fits
                    resources or a list of allowed values. It is also outdated if image, setup, env,
                    gpuDriver, volumes, placement, interconnect or cluster has changed.
                  type: object
                  properties:
                    strategy:
                      description: Only Rolling replaces outdated machines.
                      type: string
                      enum: [OnDelete, Rolling]
                      default: OnDelete
                    maxUnavailable:
                      description: >-
                        How far the number of ready machines can fall below nodes during a rolling
                        update.
                      type: integer
                      minimum: 0
                      maximum: 5000
                      default: 1
                    maxSurge:
                      description: >-
                        How far the number of machines can exceed nodes during a rolling update. A
                        replacement then starts first, with an unused index.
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
                    With Manual, lowering nodes deletes no machine. You delete the surplus Instances
                    yourself.
                  type: string
                  enum: [Drain, Manual]
                  default: Drain
                drainTimeout:
                  description: >-
                    How long to wait for workloads to leave a machine before deleting it. By default
                    there is no limit, except for 15m when the Fleet expires or is deleted.
                  type: string
                  maxLength: 64
                  pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                expiresAt:
                  description: >-
                    The time, in RFC 3339 format, at which all machines are deleted, even protected
                    ones.
                  type: string
                  format: date-time
                ttl:
                  description: >-
                    Like expiresAt, but a duration that is counted from the Fleet's creation. If
                    both are set, the earlier time applies.
                  type: string
                  maxLength: 64
                  pattern: ^([0-9]{1,9}(ms|s|m|h|d|w))+$
                paused:
                  description: >-
                    Stops the Fleet from launching and deleting machines. The annotation
                    gpufleet.dev/paused: "true" does the same. The status is still updated, and
                    deleting the Fleet still deletes its machines.
                  type: boolean
                  default: false
                deletionPolicy:
                  description: >-
                    What happens to the machines when the Fleet is deleted. Delete destroys them.
                    Retain leaves them running, and the cloud continues to bill them.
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
                desiredNodes:
                  description: >-
                    The number of machines that are wanted. Without autoscale, it is the last value
                    of spec.nodes. If that field is removed, the controller restores this value.
                  type: integer
                  format: int32
                nodes:
                  description: The number of Instances, in any phase.
                  type: integer
                  format: int32
                readyNodes:
                  description: The number of Instances that are Ready.
                  type: integer
                idleNodes:
                  description: With autoscale, the number of machines that have no work.
                  type: integer
                waitingPods:
                  description: >-
                    With autoscale, the number of unschedulable pods that wait for a machine of this
                    Fleet.
                  type: integer
                waitingRuns:
                  description: With autoscale, the number of Runs that wait for this Fleet's machines.
                  type: integer
                runPause:
                  description: >-
                    With autoscale, the Run that could get only some of its machines. Nothing is
                    rented for it, or for the Runs behind it.
                  type: object
                  properties:
                    uid:
                      description: The Run's UID.
                      type: string
                    until:
                      description: When the pause ends.
                      type: string
                      format: date-time
                outdatedNodes:
                  description: The number of Instances that an update would replace.
                  type: integer
                hourlyCost:
                  description: >-
                    The cost of the machines plus `volumeHourlyCost`, in US dollars an hour.
                  type: number
                volumes:
                  description: How many Volumes it has, attached or not.
                  type: integer
                volumeHourlyCost:
                  description: The cost of the Volumes whose price is known, in US dollars an hour.
                  type: number
                unpricedVolumes:
                  description: >-
                    The number of billed disks whose price the cloud does not report. `hourlyCost`
                    does not include them, and is absent if nothing else is billed.
                  type: integer
                selector:
                  description: The label selector of the Fleet's Instances.
                  type: string
                resources:
                  description: How the controller interpreted spec.resources.
                  type: object
                  additionalProperties:
                    type: string
                mayLaunch:
                  description: >-
                    Whether every Backend has been searched for machines that this Fleet already
                    has.
                  type: boolean
                launchFailures:
                  description: Consecutive failed launches.
                  type: object
                  properties:
                    count:
                      description: The number of failures.
                      type: integer
                    setup:
                      description: How many of the most recent consecutive failures were in setup.
                      type: integer
                    rounds:
                      description: How many times the delay between launches has doubled.
                      type: integer
                    message:
                      description: The last failure.
                      type: string
                    after:
                      description: When a machine last became ready before these failures.
                      type: string
                      format: date-time
                avoidedOffers:
                  description: >-
                    The offers that gave only part of a placement group, and billed a minimum term
                    for it. Editing the spec clears the list.
                  type: array
                  items:
                    type: object
                    properties:
                      offer:
                        description: A digest of the account, the offer and its location.
                        type: string
                      minutes:
                        description: The length of the last wait. The next is twice as long.
                        type: integer
                      until:
                        description: When the offer may be tried again.
                        type: string
                        format: date-time
                      rejection:
                        description: Why the rest of the group failed, unless it lacked capacity.
                        type: string
                meshPort:
                  description: The UDP port that is opened for its Cluster's mesh.
                  type: integer
                service:
                  description: The name of the Service that the controller keeps for it.
                  type: string
                ingressDigest:
                  description: >-
                    A digest of the ingress that was last applied to the cloud's firewalls.
                  type: string
                observedGeneration:
                  description: >-
                    The generation that this status describes. It is -1 until the controller has
                    seen the object.
                  type: integer
                  format: int64
                conditions:
                  description: >-
                    Ready is always reported. Reconciling and Stalled are present only while they
                    are true.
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
                        description: The state, as one word.
                        type: string
                      message:
                        description: What is wrong, and what to do.
                        type: string
                      lastTransitionTime:
                        description: When the status last changed.
                        type: string
                        format: date-time
                      observedGeneration:
                        description: The generation that the condition describes.
                        type: integer
                        format: int64
