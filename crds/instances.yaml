apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: instances.gpufleet.dev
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
            One attempt to have one machine, made by its Fleet. Deleting it replaces the machine.
            The annotation gpufleet.dev/protect: "true" keeps it from scale-down, update and repair;
            gpufleet.dev/delete-first: "true" offers it first.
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
              description: What was asked of the cloud. It cannot be changed.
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
                  description: Whether the cloud may take it back.
                  type: boolean
                price:
                  description: US dollars an hour, at launch.
                  type: number
                machineName:
                  description: >-
                    The machine's name in the cloud, which carries our marks and is never used
                    again.
                  type: string
                  maxLength: 63
                hardware:
                  description: What the offer promised.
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
                      description: How many ports of it.
                      type: integer
                shape:
                  description: A versioned digest of the Fleet's fields that shaped the machine.
                  type: string
                  maxLength: 64
                selection:
                  description: A versioned digest of the Fleet's fields that chose the offer.
                  type: string
                  maxLength: 64
                cluster:
                  description: The Cluster that it joins.
                  type: string
                  maxLength: 63
                group:
                  description: The name that its PlacementGroup has in the cloud.
                  type: string
                  maxLength: 63
                takenBack:
                  description: The cloud's id, if the Instance was made for a machine that already
                    ran.
                  type: string
                  maxLength: 1024
                hasVolumes:
                  description: Whether volumes may have been made for it.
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
                  description: Where it is in its life.
                  type: string
                  enum: [Pending, Provisioning, Ready, NotReady, Draining, Terminating, Failed]
                failure:
                  description: >-
                    Why the attempt is over: NoCapacity, QuotaExceeded, Refused, BootTimeout,
                    MachineGone, Preempted or Withdrawn.
                  type: string
                providerID:
                  description: The cloud's own id.
                  type: string
                publicAddress:
                  description: The address from outside.
                  type: string
                privateAddress:
                  description: The address on the private network.
                  type: string
                ssh:
                  description: The destination to give to ssh.
                  type: string
                hostKey:
                  description: The SSH host key, pinned at the first health check.
                  type: string
                launchedAt:
                  description: When the cloud gave its id.
                  type: string
                  format: date-time
                firstReadyAt:
                  description: When it was first ready.
                  type: string
                  format: date-time
                launching:
                  description: Whether the launch has steps left.
                  type: boolean
                driverState:
                  description: The driver's place in a launch or a removal of several steps.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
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
