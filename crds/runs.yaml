apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runs.gpufleet.dev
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
    kind: Run
    listKind: RunList
    plural: runs
    singular: run
    shortNames: [grun]
    categories: [gpufleet]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Nodes
          type: integer
          jsonPath: .spec.nodes
        - name: Attempts
          type: integer
          jsonPath: .status.attempts
        - name: Exit
          type: integer
          jsonPath: .status.exitCode
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Fleet
          type: string
          jsonPath: .status.fleet
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Cost
          type: number
          jsonPath: .status.cost
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: A command that runs to its end, on machines that are rented or borrowed.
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
                  maxLength: 59
            spec:
              description: The work, and where it runs.
              type: object
              default: {}
              properties:
                nodes:
                  description: The number of machines. They start, fail and are retried together.
                  type: integer
                  minimum: 1
                  maximum: 512
                  default: 1
                fleet:
                  description: >-
                    A Fleet whose whole machines the Run borrows, in place of machines. Runs wait
                    for it by priority, and then by age.
                  type: string
                  minLength: 1
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                priority:
                  description: Among the Runs that wait for a Fleet, the highest goes first.
                  type: integer
                  format: int32
                  default: 0
                image:
                  description: >-
                    The container's image. The container has the GPUs, the fabric, the volumes and
                    the machine's network. With no image, the command runs on the machine itself.
                  type: string
                  minLength: 1
                  maxLength: 512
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
                command:
                  description: >-
                    A shell script that runs as root on each machine, and stops at its first error.
                    With no command the Run is a dev box, and stays up.
                  type: string
                  minLength: 1
                  maxLength: 262144
                env:
                  description: >-
                    Environment variables for the command. They are sent over SSH, never in user
                    data. Values from Secrets are masked in the logs.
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
                workingDir:
                  description: >-
                    Where the command starts. By default, the image's own working directory; or a
                    new folder if there is a repo, files or no image.
                  type: string
                  maxLength: 1024
                  pattern: ^/[^\x00-\x1f]*$
                repo:
                  description: A Git repository to clone into the working directory.
                  type: object
                  required: [url]
                  properties:
                    url:
                      description: >-
                        Such as https://example.com/team/model.git or
                        git@example.com:team/model.git.
                      type: string
                      maxLength: 2048
                      pattern: ^((https?|ssh|git|file)://|[A-Za-z0-9_][-A-Za-z0-9_.]*@)[^\x00-\x20]+$
                    ref:
                      description: >-
                        A branch, tag or commit. By default, the repository's HEAD. Every attempt
                        gets the commit that the first one got.
                      type: string
                      maxLength: 255
                      pattern: ^[^-+\x00-\x20:~^?*][^\x00-\x20:~^?*]*$
                    secretRef:
                      description: >-
                        The login. The Secret has username and password, or token, or ssh-privatekey
                        and optionally known_hosts.
                      type: object
                      required: [name]
                      properties:
                        name:
                          description: Name of a Secret in this namespace.
                          type: string
                          minLength: 1
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                files:
                  description: Files to write into the working directory, after the clone.
                  type: object
                  required: [configMap]
                  properties:
                    configMap:
                      description: Name of a ConfigMap in this namespace. Each key becomes a file.
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                startOrder:
                  description: Whether rank 0 starts before the other ranks, or after them.
                  type: string
                  enum: [Any, MasterFirst, WorkersFirst]
                  default: Any
                stopWhen:
                  description: >-
                    With MasterDone, the Run succeeds when rank 0 does, and the other ranks are
                    stopped.
                  type: string
                  enum: [AllDone, MasterDone]
                  default: AllDone
                retry:
                  description: When all ranks start again.
                  type: object
                  default: {}
                  properties:
                    limit:
                      description: How many new attempts may follow the loss of a machine.
                      type: integer
                      minimum: 0
                      maximum: 10000
                      default: 3
                    onError:
                      description: Whether a command that fails is retried too.
                      type: boolean
                      default: false
                maxDuration:
                  description: >-
                    How long all attempts together may take, before the Run fails. Waiting for
                    machines does not count. By default, there is no limit.
                  type: string
                  maxLength: 64
                  pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                idleTimeout:
                  description: >-
                    Suspends the Run after this long with no login and no busy GPU or CPU. Only its
                    volumes survive that. gpufleet ssh resumes it, and so does a new value of the
                    annotation gpufleet.dev/wake.
                  type: string
                  maxLength: 64
                  pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                suspend:
                  description: Stops the command and releases the machines. The volumes stay.
                  type: boolean
                  default: false
                keepFailed:
                  description: How long the machines stay after the Run has failed.
                  type: string
                  maxLength: 64
                  pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                  default: 0s
                terminationGracePeriod:
                  description: How long a command has between SIGTERM and SIGKILL.
                  type: string
                  maxLength: 64
                  pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                  default: 30s
                machines:
                  description: >-
                    A Fleet's fields, for the Fleet run-NAME that the Run owns. With several nodes,
                    placement defaults to Cluster. An edit applies to machines that are rented after
                    it.
                  type: object
                  # hack/api-reference copies what follows from fleets.yaml.
                  properties:
                    resources:
                      description: The hardware of each machine. A single value such as
                        8 means exactly 8. The range 8.. means 8 or more.
                      type: object
                      properties:
                        gpu:
                          description: The vendor, models, memory of each GPU and number
                            of GPUs, separated by colons and in any order. Examples are
                            H100:8, A10,L4:1..2 and 24GB..:2. 0 means no GPU.
                          x-kubernetes-int-or-string: true
                          maxLength: 256
                        cpu:
                          description: Virtual CPUs and architecture, such as 16.. or
                            arm:8. The CPU is x86 unless this says arm, the GPU is a Grace
                            superchip, or instanceTypes is set.
                          x-kubernetes-int-or-string: true
                          maxLength: 256
                        memory:
                          description: Memory, such as 64GB.. or 32..128GB. A number without
                            a unit is in GB.
                          x-kubernetes-int-or-string: true
                          maxLength: 256
                        disk:
                          description: Disk size, such as 500GB.. (500 GB or more). Where
                            the cloud allows a choice, a machine gets the smallest size
                            that fits, or 100 GB by default.
                          x-kubernetes-int-or-string: true
                          maxLength: 256
                        gpuTotalMemory:
                          description: Memory of all GPUs together, such as 160GB..
                          x-kubernetes-int-or-string: true
                          maxLength: 256
                        gpuComputeCapability:
                          description: The minimum NVIDIA compute capability, in quotes,
                            such as "8.0".
                          type: string
                          maxLength: 8
                          pattern: ^[0-9]+\.[0-9]+$
                        gpuFormFactor:
                          description: How the GPUs are mounted.
                          type: string
                          enum:
                          - SXM
                          - PCIe
                    backends:
                      description: The Backends to use. By default, all Backends in the
                        namespace.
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
                      description: Whether to rent spot machines, which the cloud can
                        preempt. A preempted machine is replaced.
                      type: string
                      enum:
                      - OnDemand
                      - Spot
                      - Any
                      default: OnDemand
                    preferences:
                      description: Tiers of offers that come before price, best first.
                        An offer is in the first tier whose fields it all matches. Offers
                        in no tier come last.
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
                            description: True for spot offers, and false for on-demand
                              ones. spotPolicy must allow them.
                            type: boolean
                    maxPrice:
                      description: The maximum price of one machine, in US dollars an
                        hour.
                      type: number
                      minimum: 0
                      maximum: 1000000
                      exclusiveMinimum: true
                    maxHourlyCost:
                      description: The maximum cost of the whole Fleet, in US dollars
                        an hour, at launch prices. Lowering it blocks launches, but deletes
                        no machine.
                      type: number
                      minimum: 0
                      maximum: 1000000
                    reservation:
                      description: A cloud's capacity reservation to launch into.
                      type: string
                      maxLength: 512
                      minLength: 1
                    flexStart:
                      description: Rents only GCP's flex-start capacity. A request waits
                        in a queue, where it costs nothing, and its machine runs for a
                        limited time. It cannot be used with a reservation or with spot
                        machines. An edit applies to new requests.
                      type: object
                      properties:
                        maxRunDuration:
                          description: How long a machine runs before Google deletes it,
                            from 10m to 7d. The default is 7d.
                          type: string
                          maxLength: 64
                          pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                        maxWait:
                          description: 'How long a request waits in one zone before the
                            next offer is tried: 0, or from 90s to 2h. The default is
                            2h.'
                          type: string
                          maxLength: 64
                          pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                    placement:
                      description: With Cluster, all machines have the same Backend, zone,
                        instance type and placement group, and the Fleet gets all of them
                        or none.
                      type: string
                      enum:
                      - Any
                      - Cluster
                    interconnect:
                      description: Whether a Fleet with placement Cluster gets a fast
                        fabric (EFA, GPUDirect, InfiniBand or RoCE). Preferred uses a
                        fabric where one is available, Required always uses one, and None
                        never does.
                      type: string
                      enum:
                      - Preferred
                      - Required
                      - None
                      default: Preferred
                    cluster:
                      description: The name of the Cluster object that this Fleet is a
                        member of.
                      type: string
                      minLength: 1
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    image:
                      description: The cloud's name for an image. By default, the image
                        is chosen to fit the GPU and the CPU architecture.
                      type: string
                      maxLength: 1024
                    gpuDriver:
                      description: The GPU driver and container toolkit.
                      type: object
                      properties:
                        install:
                          description: Auto installs them if the image has no working
                            ones.
                          type: string
                          enum:
                          - Auto
                          - Never
                          default: Auto
                        branch:
                          description: The driver branch to install, in quotes, such as
                            "580".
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
                      description: A script that runs as root on each new machine. It
                        runs after the GPU driver and the disks are ready, and before
                        the machine joins a Cluster. Its environment has GPUFLEET_FLEET,
                        GPUFLEET_INDEX and GPUFLEET_NODES, which is nodes or autoscale.max.
                      type: string
                      maxLength: 262144
                    env:
                      description: Environment variables for setup. They are sent in the
                        user data, which anyone on the machine can read.
                      type: array
                      maxItems: 128
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                      - name
                      items:
                        type: object
                        required:
                        - name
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
                            required:
                            - name
                            - key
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
                      description: The ports that are open from outside. SSH is open to
                        all unless a rule covers port 22. A Backend's machines reach each
                        other freely on its private network. Verda, CloudRift, Hot Aisle
                        and Cudo have no such network, and another cloud may have one
                        only with placement Cluster. Without one, these rules also apply
                        between their machines. Backends of type runpod and vastai have
                        none either, and their containers take no ingress.
                      type: array
                      maxItems: 32
                      items:
                        type: object
                        required:
                        - ports
                        properties:
                          ports:
                            description: A port, a range of ports, or a list of these,
                              such as 443, 8000-8100 or 53/udp. The protocol is TCP unless
                              the value ends in /udp.
                            x-kubernetes-preserve-unknown-fields: true
                          from:
                            description: The CIDR ranges that can connect. By default,
                              any IPv4 address.
                            type: array
                            maxItems: 32
                            items:
                              type: string
                              maxLength: 64
                    service:
                      description: Keeps a Service with the Fleet's name, and EndpointSlices
                        of its ready machines. A machine leaves them 10 seconds before
                        it is drained or deleted.
                      type: object
                      required:
                      - ports
                      properties:
                        ports:
                          description: The ports, which are the same on the Service and
                            the machines.
                          type: array
                          minItems: 1
                          maxItems: 32
                          x-kubernetes-validations:
                          - rule: size(self) == 1 || self.all(p, has(p.name))
                            message: with several ports, each needs a name
                          items:
                            type: object
                            required:
                            - port
                            properties:
                              name:
                                description: The port's name. It is required if there
                                  are several.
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
                                enum:
                                - TCP
                                - UDP
                                - SCTP
                                default: TCP
                        addresses:
                          description: Which of a machine's addresses is listed. The default
                            is Mesh if the Fleet's Cluster has a network, and otherwise
                            Private.
                          type: string
                          enum:
                          - Mesh
                          - Private
                          - Public
                    volumes:
                      description: The volumes of each machine. A volume is formatted
                        only if it is blank.
                      type: array
                      maxItems: 8
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                      - name
                      items:
                        type: object
                        required:
                        - name
                        - size
                        - mountPath
                        properties:
                          name:
                            description: A name, unique in the Fleet.
                            type: string
                            maxLength: 32
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          size:
                            description: The size, such as 500GB or 2TB. A number without
                              a unit is in GB. The size can only grow.
                            x-kubernetes-int-or-string: true
                            maxLength: 256
                          format:
                            description: The file system.
                            type: string
                            enum:
                            - ext4
                            - xfs
                            default: ext4
                          mountPath:
                            description: Where it is mounted.
                            type: string
                            maxLength: 256
                            pattern: ^(/[A-Za-z0-9_][-A-Za-z0-9_.]*)+$
                          reclaimPolicy:
                            description: When the disk is deleted. DeleteWithFleet deletes
                              it with the Fleet. Until then, it moves to the next machine
                              with the same index, which is rented in the disk's zone.
                              Retain does the same, but keeps the disk after the Fleet
                              is deleted. Delete deletes the disk with its machine.
                            type: string
                            enum:
                            - DeleteWithFleet
                            - Retain
                            - Delete
                            default: DeleteWithFleet
                    tags:
                      description: Tags for cloud resources. A tag is omitted on a cloud
                        that does not accept it.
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
                        required:
                        - key
                        - effect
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
                            enum:
                            - NoSchedule
                            - PreferNoSchedule
                            - NoExecute
                    health:
                      description: When a machine counts as ready, and when it is replaced.
                      type: object
                      properties:
                        checks:
                          description: The checks that must pass before a machine is ready.
                            By default, every check that applies to the machine. With
                            [], a machine only has to be running, have an address, and
                            have joined its Cluster if it has one.
                          type: array
                          maxItems: 4
                          x-kubernetes-list-type: set
                          items:
                            type: string
                            enum:
                            - Setup
                            - GPU
                            - Fabric
                            - Kubelet
                        loginTimeout:
                          description: How long SSH logins to a machine can fail before
                            it counts as ready anyway, with the condition Verified=Unknown.
                            Applies only if checks is omitted.
                          type: string
                          maxLength: 64
                          pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                          default: 5m
                        bootTimeout:
                          description: How long a new machine can take to become ready
                            before it is replaced. If checks is omitted, this timeout
                            does not apply while setup runs or after setup has failed.
                          type: string
                          maxLength: 64
                          pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                          default: 20m
                        replaceAfter:
                          description: How long a machine that was ready can be unhealthy
                            before it is replaced. By default, it is never replaced. Replacements
                            wait while several machines are unhealthy and they are more
                            than a third of the Fleet.
                          type: string
                          maxLength: 64
                          pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                    batchSize:
                      description: The maximum number of machines that start at the same
                        time. By default, there is no limit.
                      type: integer
                      minimum: 1
                      maximum: 5000
                  # End of the copy.
              x-kubernetes-validations:
                - rule: '!(has(self.fleet) && has(self.machines))'
                  message: give machines or fleet, not both
                - rule: >-
                    has(self.nodes) == has(oldSelf.nodes) &&
                    (!has(self.nodes) || self.nodes == oldSelf.nodes)
                  message: nodes cannot be changed; delete the Run, or use a new name
                - rule: >-
                    has(self.startOrder) == has(oldSelf.startOrder) &&
                    (!has(self.startOrder) || self.startOrder == oldSelf.startOrder)
                  message: startOrder cannot be changed; delete the Run, or use a new name
                - rule: >-
                    has(self.stopWhen) == has(oldSelf.stopWhen) &&
                    (!has(self.stopWhen) || self.stopWhen == oldSelf.stopWhen)
                  message: stopWhen cannot be changed; delete the Run, or use a new name
                - rule: >-
                    has(self.fleet) == has(oldSelf.fleet) &&
                    (!has(self.fleet) || self.fleet == oldSelf.fleet)
                  message: fleet cannot be changed; delete the Run, or use a new name
                - rule: >-
                    has(self.image) == has(oldSelf.image) &&
                    (!has(self.image) || self.image == oldSelf.image)
                  message: image cannot be changed; delete the Run, or use a new name
                - rule: >-
                    has(self.imagePullSecrets) == has(oldSelf.imagePullSecrets) &&
                    (!has(self.imagePullSecrets) || self.imagePullSecrets == oldSelf.imagePullSecrets)
                  message: imagePullSecrets cannot be changed; delete the Run, or use a new name
                - rule: >-
                    has(self.command) == has(oldSelf.command) &&
                    (!has(self.command) || self.command == oldSelf.command)
                  message: command cannot be changed; delete the Run, or use a new name
                - rule: >-
                    has(self.env) == has(oldSelf.env) &&
                    (!has(self.env) || self.env == oldSelf.env)
                  message: env cannot be changed; delete the Run, or use a new name
                - rule: >-
                    has(self.workingDir) == has(oldSelf.workingDir) &&
                    (!has(self.workingDir) || self.workingDir == oldSelf.workingDir)
                  message: workingDir cannot be changed; delete the Run, or use a new name
                - rule: >-
                    has(self.repo) == has(oldSelf.repo) &&
                    (!has(self.repo) || self.repo == oldSelf.repo)
                  message: repo cannot be changed; delete the Run, or use a new name
                - rule: >-
                    has(self.files) == has(oldSelf.files) &&
                    (!has(self.files) || self.files == oldSelf.files)
                  message: files cannot be changed; delete the Run, or use a new name
            status:
              description: What the controller has observed.
              type: object
              default:
                observedGeneration: -1
              properties:
                phase:
                  description: Succeeded and Failed are final, and are shown once the logs are kept.
                  type: string
                  enum: [Pending, Provisioning, Running, Suspended, Succeeded, Failed]
                exitCode:
                  description: >-
                    The exit status of the first command that failed, or 0. It is absent if the last
                    attempt ended for another reason.
                  type: integer
                attempts:
                  description: How many attempts have begun.
                  type: integer
                retries:
                  description: How much of retry.limit has been used.
                  type: integer
                startedAt:
                  description: When the command first started.
                  type: string
                  format: date-time
                finishedAt:
                  description: When the Run succeeded or failed.
                  type: string
                  format: date-time
                usedMilliseconds:
                  description: How much of maxDuration the attempts that have ended took.
                  type: integer
                  format: int64
                fleet:
                  description: The Fleet that it owns or borrows from.
                  type: string
                cost:
                  description: >-
                    US dollars, estimated from list prices: all of its own Fleet, or the time for
                    which it held a shared Fleet's machines. It is complete once the Run has ended
                    and its own machines are gone.
                  type: number
                commit:
                  description: The commit that every attempt gets.
                  type: string
                repeat:
                  description: >-
                    Whether a Run with the same name and work was deleted just before this one was
                    created. This one then adopts no attempt of another.
                  type: boolean
                idle:
                  description: Whether idleTimeout has suspended the Run.
                  type: boolean
                wake:
                  description: The annotation gpufleet.dev/wake at that time.
                  type: string
                pauses:
                  description: >-
                    How often it has released its machines, since its last attempt or edit, because
                    it got only some of them.
                  type: integer
                pausedUntil:
                  description: When it rents machines again after that.
                  type: string
                  format: date-time
                outcome:
                  description: >-
                    How the last attempt ended. It is absent while an attempt is under way.
                  type: object
                  properties:
                    next:
                      description: >-
                        What follows. Unlike Retry, Restart does not count against retry.limit.
                      type: string
                      enum: [Succeed, Fail, Retry, Restart]
                    reason:
                      description: The cause, as one word.
                      type: string
                    message:
                      description: The cause.
                      type: string
                attempt:
                  description: The present attempt. It is absent while the Run holds no machine.
                  type: object
                  properties:
                    stage:
                      description: How far it is. Holding is for keepFailed.
                      type: string
                      enum: [Preparing, Running, Stopping, Holding, Releasing]
                    beganAt:
                      description: When it got its machines.
                      type: string
                      format: date-time
                    stageBeganAt:
                      description: When it reached this stage.
                      type: string
                      format: date-time
                    ranks:
                      description: The machine of each rank, starting with rank 0.
                      type: array
                      items:
                        type: object
                        properties:
                          instance:
                            description: The Instance's name.
                            type: string
                          machine:
                            description: The machine's name in its cloud.
                            type: string
                          replace:
                            description: Whether the machine is deleted when the attempt is over.
                            type: boolean
                observedGeneration:
                  description: >-
                    The generation that this status describes. It is -1 until the controller has
                    seen the object.
                  type: integer
                  format: int64
                conditions:
                  description: >-
                    Ready is always reported. It is true once the Run has succeeded, and while a dev
                    box is up. The others are present only while they are true.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type:
                        description: Ready, Reconciling, Stalled, Complete or Failed.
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
