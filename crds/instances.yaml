apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: instances.gpufleet.dev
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
    kind: Instance
    listKind: InstanceList
    plural: instances
    singular: instance
    shortNames: [ginstance]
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
        - name: Backend
          type: string
          jsonPath: .spec.backend
        - name: Type
          type: string
          jsonPath: .spec.instanceType
        - name: Region
          type: string
          jsonPath: .spec.region
        - name: Address
          type: string
          jsonPath: .status.publicAddress
        - name: Cost/h
          type: number
          jsonPath: .spec.price
        - name: Private
          type: string
          jsonPath: .status.privateAddress
          priority: 1
        - name: Zone
          type: string
          jsonPath: .spec.zone
          priority: 1
        - name: Spot
          type: boolean
          jsonPath: .spec.spot
          priority: 1
        - name: ID
          type: string
          jsonPath: .status.providerID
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
          description: >-
            One cloud machine, from the request to launch it until its deletion. A Fleet creates its
            Instances. Deleting an Instance replaces the machine. The annotation
            gpufleet.dev/protect: "true" protects it from scale-down, updates and repair. With
            gpufleet.dev/delete-first: "true", it is deleted before the others.
          type: object
          required: [spec]
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: What the controller requested from the cloud. It cannot be changed.
              type: object
              required: [backend, machineName]
              properties:
                backend:
                  description: The Backend.
                  type: string
                  minLength: 1
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                region:
                  description: The region.
                  type: string
                  maxLength: 253
                zone:
                  description: The zone, where the cloud has zones.
                  type: string
                  maxLength: 253
                instanceType:
                  description: The cloud's instance type.
                  type: string
                  maxLength: 253
                spot:
                  description: Whether the cloud can preempt the machine.
                  type: boolean
                flexStart:
                  description: Whether the machine is flex-start capacity, whose time is limited.
                  type: boolean
                price:
                  description: US dollars an hour, at launch.
                  type: number
                minimumMinutes:
                  description: The time that is billed however soon the machine is deleted.
                  type: integer
                  minimum: 0
                incrementMinutes:
                  description: The cloud rounds the machine's time up to a multiple of this.
                  type: integer
                  minimum: 0
                monthlyCapHours:
                  description: The cloud bills at most this many hours in a calendar month.
                  type: integer
                  minimum: 0
                machineName:
                  description: >-
                    The machine's name in the cloud. It contains the marks that identify its owner,
                    Fleet and index, and is never used again.
                  type: string
                  maxLength: 63
                hardware:
                  description: The hardware that the offer described.
                  type: object
                  properties:
                    cpus:
                      description: Virtual CPUs.
                      type: integer
                    arch:
                      description: x86 or arm.
                      type: string
                      maxLength: 16
                    memoryGB:
                      description: Memory.
                      type: number
                    diskGB:
                      description: Disk.
                      type: number
                    gpuName:
                      description: The GPU model.
                      type: string
                      maxLength: 253
                    gpuCount:
                      description: How many GPUs.
                      type: integer
                    gpuMemoryGB:
                      description: Memory of each GPU.
                      type: number
                    gpuVendor:
                      description: The GPU's maker.
                      type: string
                      maxLength: 32
                    gpuFormFactor:
                      description: SXM or PCIe.
                      type: string
                      maxLength: 16
                    gpuComputeCapability:
                      description: NVIDIA's compute capability.
                      type: string
                      maxLength: 16
                    fabric:
                      description: The fast interconnect that the type can have.
                      type: string
                      maxLength: 32
                    fabricPorts:
                      description: The number of fabric ports.
                      type: integer
                shape:
                  description: >-
                    A versioned digest of the Fleet's fields that determined how the machine was set
                    up.
                  type: string
                  maxLength: 64
                selection:
                  description: >-
                    A versioned digest of the Fleet's fields that determined which offer was chosen.
                  type: string
                  maxLength: 64
                configuration:
                  description: >-
                    The versions of the SSH keys and open ports that the machine was launched with.
                  type: string
                  maxLength: 1024
                cluster:
                  description: The Cluster that it joins.
                  type: string
                  maxLength: 63
                group:
                  description: The name that its PlacementGroup has in the cloud.
                  type: string
                  maxLength: 63
                takenBack:
                  description: >-
                    The cloud's id of the machine, if this Instance adopted a machine that was
                    already running.
                  type: string
                  maxLength: 1024
                joinsOnMesh:
                  description: Whether its Cluster had a network when the Instance was made.
                  type: boolean
                volumes:
                  description: The names of the volumes that its machine is launched with.
                  type: array
                  maxItems: 8
                  items:
                    type: string
                    maxLength: 32
                hasVolumes:
                  description: Whether it may have volumes that are named after its machine.
                  type: boolean
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: the spec cannot be changed
            status:
              description: What the controller has observed.
              type: object
              default:
                observedGeneration: -1
              properties:
                phase:
                  description: The stage of the machine's life cycle.
                  type: string
                  enum: [Pending, Provisioning, Ready, NotReady, Draining, Terminating, Failed]
                failure:
                  description: >-
                    Why the Instance failed: NoCapacity, QuotaExceeded, Refused, BootTimeout,
                    MachineGone, Preempted or Withdrawn.
                  type: string
                providerID:
                  description: The cloud's own id.
                  type: string
                publicAddress:
                  description: The public address.
                  type: string
                privateAddress:
                  description: The address on the private network.
                  type: string
                meshAddress:
                  description: The address in its Cluster's mesh.
                  type: string
                meshPublicKey:
                  description: Its WireGuard public key. The private key never leaves the machine.
                  type: string
                privateNetwork:
                  description: >-
                    In a mesh, the Backend and region whose machines reach it at its private address.
                  type: string
                ssh:
                  description: The destination to give to ssh.
                  type: string
                hostKey:
                  description: The SSH host key, pinned at the first login.
                  type: string
                joinedServer:
                  description: The server on which it was last seen as a Node or worker.
                  type: string
                configuration:
                  description: >-
                    Replaces spec.configuration after the machine has been changed over SSH. A
                    version that starts with ! is not confirmed yet. A version that starts with ~ is
                    assumed.
                  type: string
                configurationError:
                  description: Why the last change over SSH failed.
                  type: string
                launchedAt:
                  description: >-
                    When the cloud returned the machine's id, or when the request left its queue.
                  type: string
                  format: date-time
                firstReadyAt:
                  description: When it was first ready.
                  type: string
                  format: date-time
                launching:
                  description: Whether the launch has steps left.
                  type: boolean
                queued:
                  description: Whether the request waits for capacity, and is not billed yet.
                  type: boolean
                driverState:
                  description: >-
                    The driver's progress in a launch or a deletion that has several steps.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                observedGeneration:
                  description: >-
                    The generation that this status describes. It is -1 until the controller has
                    seen the object.
                  type: integer
                  format: int64
                conditions:
                  description: >-
                    Ready is always reported. Reconciling and Stalled are present only while they
                    are true. Verified gives the result of the health checks.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type:
                        description: Ready, Reconciling, Stalled or Verified.
                        type: string
                      status:
                        description: True, False or Unknown.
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
