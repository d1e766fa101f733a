apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backends.gpufleet.dev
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
    kind: Backend
    listKind: BackendList
    plural: backends
    singular: backend
    shortNames: [gbackend]
    categories: [gpufleet]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Type
          type: string
          jsonPath: .spec.type
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Instances
          type: integer
          jsonPath: .status.instances
        - name: Cost/h
          type: number
          jsonPath: .status.hourlyCost
        - name: Offers
          type: integer
          jsonPath: .status.offers
        - name: Orphans
          type: integer
          jsonPath: .status.orphanCount
        - name: Account
          type: string
          jsonPath: .status.account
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
            One cloud account, in which the Fleets of this namespace may rent machines.
          type: object
          required: [spec]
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
              description: The account, and how it may be used.
              type: object
              required: [type]
              properties:
                type:
                  description: The cloud. It cannot be changed.
                  type: string
                  enum: [digitalocean, crusoe, cloudrift, nebius, aws, gcp, azure, oci, lambda,
                    verda, hotaisle, cudo, ssh, local, datacrunch]
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: type cannot be changed; make another Backend
                secretRef:
                  description: >-
                    The Secret with the account's credentials. Its values are trimmed of white
                    space. With no Secret the Backend acts as the controller's pod, if --ambient-credentials
                    allows its namespace.
                  type: object
                  required: [name]
                  properties:
                    name:
                      description: Name of a Secret in this namespace.
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                regions:
                  description: The regions to use. Left out, all of them.
                  type: array
                  maxItems: 256
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                endpoint:
                  description: >-
                    Replaces the scheme, host and port of every URL that the driver calls. The
                    host must be named by --allow-endpoint.
                  type: string
                  maxLength: 2048
                  pattern: ^https?://
                limits:
                  description: >-
                    What this Backend's Fleets may hold together, each machine counted at its
                    launch price. A limit below what already runs only holds back new machines.
                  type: object
                  properties:
                    maxInstances:
                      description: The most machines.
                      type: integer
                      minimum: 0
                    maxHourlyCost:
                      description: The most US dollars an hour.
                      type: number
                      minimum: 0
                      maximum: 1000000
                pollInterval:
                  description: >-
                    The time between listings of a quiet account. Launches and removals shorten
                    it to between 1 and 15 seconds, by the size of the account and its rate limit.
                  type: string
                  maxLength: 64
                  pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                  default: 30s
                requestsPerMinute:
                  description: The most calls a minute. Left out, the cloud's own limit; 0 lifts
                    it.
                  type: integer
                  minimum: 0
                  maximum: 1000000
                settleTime:
                  description: >-
                    The longest that the cloud may take to list a machine that it has just made.
                    Each cloud has its own default.
                  type: string
                  maxLength: 64
                  pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                orphanPolicy:
                  description: >-
                    What to do with a machine that has our owner mark and no Fleet. Delete removes
                    it after orphanGracePeriod, unless it is of another namespace or was there
                    at the first listing.
                  type: string
                  enum: [Report, Delete]
                  default: Report
                orphanGracePeriod:
                  description: >-
                    How long an orphan, or a disk with no machine and no Fleet, is left alone.
                  type: string
                  maxLength: 64
                  pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                  default: 1h
                prices:
                  description: >-
                    US dollars an hour for each instance type. They override the cloud's prices
                    and the catalog's. A type that nothing prices is not rented.
                  type: object
                  maxProperties: 4096
                  additionalProperties:
                    type: number
                    minimum: 0
                    maximum: 1000000
                catalogURL:
                  description: >-
                    A price list in gpuhunt's CSV layout, plain or zipped, for offers that the
                    cloud gives no price for. The host must be named by --allow-endpoint.
                  type: string
                  maxLength: 2048
                  pattern: ^https?://
                sshKeySecretRef:
                  description: >-
                    The Secret whose key ssh-privatekey the controller logs in with. Left out,
                    a key is generated in the Secret <backend>-ssh.
                  type: object
                  required: [name]
                  properties:
                    name:
                      description: Name of a Secret in this namespace.
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                digitalocean:
                  description: Settings of a Backend of type digitalocean.
                  type: object
                  properties:
                    project:
                      description: >-
                        Name or id of the project that new Droplets are moved to. Left out, they
                        stay in the team's default project.
                      type: string
                      minLength: 1
                      maxLength: 175
                    vpcs:
                      description: >-
                        The VPC for new Droplets in each region, as a map from a region's slug,
                        such as tor1, to a VPC's id. A region that is not named uses its default
                        VPC.
                      type: object
                      maxProperties: 64
                      additionalProperties:
                        type: string
                        minLength: 1
                        maxLength: 64
                crusoe:
                  description: Settings of a Backend of type crusoe.
                  type: object
                  required: [projectID]
                  properties:
                    projectID:
                      description: The id, a UUID, of the project that holds the VMs. Its name
                        will not do.
                      type: string
                      maxLength: 36
                      pattern: ^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$
                cloudrift:
                  description: Settings of a Backend of type cloudrift.
                  type: object
                  properties:
                    teamID:
                      description: >-
                        The id, a UUID, of the team that owns and pays for the rentals. Left out,
                        they belong to the owner of the API key.
                      type: string
                      maxLength: 36
                      pattern: ^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$
                    protocolVersion:
                      description: >-
                        The date of the CloudRift protocol to speak, or ~upcoming for the newest.
                        Left out, it is 2026-09-08. Set it when CloudRift withdraws that date.
                      type: string
                      maxLength: 10
                      pattern: ^([0-9]{4}-[0-9]{2}-[0-9]{2}|~upcoming)$
                nebius:
                  description: Settings of a Backend of type nebius.
                  type: object
                  properties:
                    projects:
                      description: >-
                        Ids of the projects to use, at most one in each region. Left out, the
                        projects of the service account's tenant are used, which needs the viewer
                        role on the tenant.
                      type: array
                      maxItems: 64
                      x-kubernetes-list-type: set
                      items:
                        type: string
                        minLength: 1
                        maxLength: 128
                    fabrics:
                      description: >-
                        The InfiniBand fabrics that GPU clusters may be made on, such as fabric-3
                        or us-central1-a. Left out, any that fits the platform and region.
                      type: array
                      maxItems: 64
                      x-kubernetes-list-type: set
                      items:
                        type: string
                        minLength: 1
                        maxLength: 63
                    publicIPs:
                      description: Whether each VM gets a public address. Left out, it does.
                      type: boolean
                aws:
                  description: Settings of a Backend of type aws.
                  type: object
                  properties:
                    vpcs:
                      description: >-
                        The VPC for new machines in each region, as a map from a region, such
                        as us-east-1, to a VPC's id or Name tag. A region that is named neither
                        here nor in subnets uses its default VPC.
                      type: object
                      maxProperties: 64
                      additionalProperties:
                        type: string
                        minLength: 1
                        maxLength: 256
                    subnets:
                      description: >-
                        The subnets to use in each region, as a map from a region to subnet ids,
                        one for each zone. They win over vpcs, and their routes are not checked.
                      type: object
                      maxProperties: 64
                      additionalProperties:
                        type: array
                        minItems: 1
                        maxItems: 16
                        items:
                          type: string
                          maxLength: 64
                          pattern: ^subnet-[0-9a-f]+$
                    securityGroups:
                      description: >-
                        Security groups that machines get beside the two that the controller makes,
                        as a map from a region to group ids. What they admit is open whatever
                        a Fleet's ingress says.
                      type: object
                      maxProperties: 64
                      additionalProperties:
                        type: array
                        minItems: 1
                        maxItems: 14
                        items:
                          type: string
                          maxLength: 64
                          pattern: ^sg-[0-9a-f]+$
                    publicIPs:
                      description: >-
                        Whether machines get a public address; true if left out. Without one they
                        need a subnet with a way out, such as a NAT gateway.
                      type: boolean
                    instanceProfile:
                      description: >-
                        Name or ARN of the IAM instance profile that machines get. Left out, they
                        get none.
                      type: string
                      minLength: 1
                      maxLength: 2048
                    extraInstanceTypes:
                      description: >-
                        Instance types to offer beside the GPU types and the usual CPU families,
                        as names or patterns such as m5.*.
                      type: array
                      maxItems: 64
                      items:
                        type: string
                        minLength: 1
                        maxLength: 64
                gcp:
                  description: Settings of a Backend of type gcp.
                  type: object
                  properties:
                    projectID:
                      description: >-
                        The project that machines are made in. Required unless the Secret holds
                        a service-account key, whose project is then the default.
                      type: string
                      maxLength: 128
                      pattern: ^[a-z0-9][-a-z0-9.:]*$
                    vpc:
                      description: >-
                        The VPC network of each machine's main interface. Left out, it is the
                        one named default.
                      type: string
                      maxLength: 63
                      pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                    vpcProjectID:
                      description: >-
                        The host project of a shared VPC, which holds vpc, extraVPCs and roceVPCs.
                        No firewall rule is made there: ingress is enforced on the machines.
                      type: string
                      maxLength: 128
                      pattern: ^[a-z0-9][-a-z0-9.:]*$
                    extraVPCs:
                      description: >-
                        VPC networks for the data interfaces of a Cluster placement, taken in
                        order: 4 for A3 High and Edge, 8 for A3 Mega, 1 for A3 Ultra, A4 and A4X.
                      type: array
                      maxItems: 16
                      items:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                    roceVPCs:
                      description: >-
                        VPC networks with a RoCE network profile, one for each zone in which A3
                        Ultra, A4 or A4X clusters may run.
                      type: array
                      maxItems: 32
                      items:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                    publicIPs:
                      description: >-
                        Whether machines get an external address, as they do by default. Without
                        one the region needs Cloud NAT.
                      type: boolean
                    natCheck:
                      description: >-
                        Set to false if machines without an external address reach the internet
                        by other means than Cloud NAT.
                      type: boolean
                    serviceAccount:
                      description: >-
                        E-mail address of the service account that machines run as. Left out,
                        they have none.
                      type: string
                      minLength: 1
                      maxLength: 254
                    tcpx:
                      description: >-
                        Software for GPUDirect-TCPX on A3 High and A3 Edge. The versions must
                        suit each other.
                      type: object
                      properties:
                        image:
                          description: Boot image, unless the Fleet names one.
                          type: string
                          minLength: 1
                          maxLength: 512
                        plugin:
                          description: Container image that installs the NCCL plugin.
                          type: string
                          minLength: 1
                          maxLength: 512
                        manager:
                          description: Container image of the receive datapath manager.
                          type: string
                          minLength: 1
                          maxLength: 512
                    tcpxo:
                      description: >-
                        Software for GPUDirect-TCPXO on A3 Mega. The versions must suit each other.
                      type: object
                      properties:
                        image:
                          description: Boot image, unless the Fleet names one.
                          type: string
                          minLength: 1
                          maxLength: 512
                        plugin:
                          description: Container image that installs the NCCL plugin.
                          type: string
                          minLength: 1
                          maxLength: 512
                        manager:
                          description: Container image of the receive datapath manager.
                          type: string
                          minLength: 1
                          maxLength: 512
                    roce:
                      description: >-
                        Software for RoCE on A3 Ultra, A4 and A4X. The versions must suit each
                        other.
                      type: object
                      properties:
                        image:
                          description: Boot image, unless the Fleet names one.
                          type: string
                          minLength: 1
                          maxLength: 512
                        plugin:
                          description: Container image that installs the NCCL plugin.
                          type: string
                          minLength: 1
                          maxLength: 512
                azure:
                  description: Settings of a Backend of type azure.
                  type: object
                  required: [subscriptionID, resourceGroup]
                  properties:
                    tenantID:
                      description: >-
                        Id or domain of the Microsoft Entra tenant. Required with a Secret; the
                        pod's identity brings its own.
                      type: string
                      minLength: 1
                      maxLength: 253
                    subscriptionID:
                      description: Id of the subscription that is billed.
                      type: string
                      minLength: 1
                      maxLength: 64
                    resourceGroup:
                      description: >-
                        An existing resource group, which holds everything that is made, in any
                        region.
                      type: string
                      minLength: 1
                      maxLength: 90
                    subnets:
                      description: >-
                        The subnet for new machines in each region, as a map from a region, such
                        as eastus, to a subnet's resource id, GROUP/NETWORK/SUBNET or NETWORK/SUBNET.
                        In a region that is not named, a virtual network is made.
                      type: object
                      maxProperties: 128
                      additionalProperties:
                        type: string
                        minLength: 1
                        maxLength: 512
                    publicIPs:
                      description: >-
                        Whether machines get a public address; true if left out. With false, only
                        the regions in subnets are used, and each subnet needs its own way out,
                        such as a NAT gateway.
                      type: boolean
                oci:
                  description: Settings of a Backend of type oci.
                  type: object
                  properties:
                    compartmentID:
                      description: >-
                        OCID of the compartment that holds all that is made. Left out, the tenancy's
                        root.
                      type: string
                      minLength: 1
                      maxLength: 255
                    region:
                      description: >-
                        Any region that the tenancy subscribes to, which is asked for the others.
                        Left out, those of spec.regions and subnets are tried, then the pod's,
                        then us-ashburn-1.
                      type: string
                      pattern: ^[a-z0-9-]+$
                      maxLength: 63
                    subnets:
                      description: >-
                        The subnet for new machines in each region, as a map from a region, such
                        as us-ashburn-1, to a subnet's OCID. In a region that is not named, a
                        network is made.
                      type: object
                      maxProperties: 128
                      additionalProperties:
                        type: string
                        minLength: 1
                        maxLength: 255
                    gpuImages:
                      description: >-
                        The image for GPU machines in each region, as a map from a region to an
                        image's OCID. A Fleet's image wins over it. Left out, Oracle's newest
                        Ubuntu 22.04 for the shape is used.
                      type: object
                      maxProperties: 128
                      additionalProperties:
                        type: string
                        minLength: 1
                        maxLength: 255
                    publicIPs:
                      description: >-
                        Whether machines get a public address; true if left out. A private subnet
                        never gives one.
                      type: boolean
                hotaisle:
                  description: Settings of a Backend of type hotaisle.
                  type: object
                  required: [team]
                  properties:
                    team:
                      description: The handle of the team that owns and pays for the VMs.
                      type: string
                      minLength: 1
                      maxLength: 128
                    exclusive:
                      description: >-
                        Promises that nobody and nothing but this Backend makes VMs in the team.
                        When the reply to a create is lost, the one new VM with no description
                        is then taken for ours, and may be deleted. Otherwise launches stop until
                        someone says whose it is.
                      type: boolean
                cudo:
                  description: Settings of a Backend of type cudo.
                  type: object
                  required: [projectID]
                  properties:
                    projectID:
                      description: The id of the project that holds the VMs.
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9][a-z0-9-]*$
                ssh:
                  description: >-
                    Settings of a Backend of type ssh, which offers machines that you already
                    have.
                  type: object
                  required: [hosts]
                  properties:
                    hosts:
                      description: >-
                        The machines. The controller must be run with --allow-endpoint for each.
                        Take one out only when no Instance holds it.
                      type: array
                      minItems: 1
                      maxItems: 256
                      items:
                        type: object
                        required: [address]
                        properties:
                          address:
                            description: >-
                              A host name or an IP address, as the controller or the jump host
                              reaches it.
                            type: string
                            minLength: 1
                            maxLength: 253
                          port:
                            description: The port of its SSH server. Left out, 22.
                            type: integer
                            minimum: 1
                            maximum: 65535
                          user:
                            description: Root, which is the default, or a user who may use sudo
                              with no password.
                            type: string
                            minLength: 1
                            maxLength: 64
                          privateAddress:
                            description: Where the other hosts reach it. Left out, its address.
                            type: string
                            minLength: 1
                            maxLength: 253
                          hostKey:
                            description: >-
                              The public key that it must show, such as the line in /etc/ssh/ssh_host_ed25519_key.pub.
                              Left out, any is accepted.
                            type: string
                            minLength: 1
                            maxLength: 4096
                    proxyJump:
                      description: >-
                        A jump host through which every host is reached, with the same private
                        key.
                      type: object
                      required: [address]
                      properties:
                        address:
                          description: A host name or an IP address, which --allow-endpoint must
                            name.
                          type: string
                          minLength: 1
                          maxLength: 253
                        port:
                          description: The port of its SSH server. Left out, 22.
                          type: integer
                          minimum: 1
                          maximum: 65535
                        user:
                          description: Left out, the user of the host that is being reached.
                          type: string
                          minLength: 1
                          maxLength: 64
                        hostKey:
                          description: The public key that it must show. Left out, any is accepted.
                          type: string
                          minLength: 1
                          maxLength: 4096
              x-kubernetes-validations:
                - rule: '!has(self.digitalocean) || self.type == ''digitalocean'''
                  message: digitalocean is only for a Backend of type digitalocean
                - rule: '!has(self.crusoe) || self.type == ''crusoe'''
                  message: crusoe is only for a Backend of type crusoe
                - rule: '!has(self.cloudrift) || self.type == ''cloudrift'''
                  message: cloudrift is only for a Backend of type cloudrift
                - rule: '!has(self.nebius) || self.type == ''nebius'''
                  message: nebius is only for a Backend of type nebius
                - rule: '!has(self.aws) || self.type == ''aws'''
                  message: aws is only for a Backend of type aws
                - rule: '!has(self.gcp) || self.type == ''gcp'''
                  message: gcp is only for a Backend of type gcp
                - rule: '!has(self.azure) || self.type == ''azure'''
                  message: azure is only for a Backend of type azure
                - rule: '!has(self.oci) || self.type == ''oci'''
                  message: oci is only for a Backend of type oci
                - rule: '!has(self.hotaisle) || self.type == ''hotaisle'''
                  message: hotaisle is only for a Backend of type hotaisle
                - rule: '!has(self.cudo) || self.type == ''cudo'''
                  message: cudo is only for a Backend of type cudo
                - rule: '!has(self.ssh) || self.type == ''ssh'''
                  message: ssh is only for a Backend of type ssh
            status:
              description: What the controller has observed.
              type: object
              default:
                observedGeneration: -1
              properties:
                account:
                  description: The account that the credentials have proved to be for.
                  type: string
                instances:
                  description: Instances on this Backend, in any phase.
                  type: integer
                hourlyCost:
                  description: What they cost, in US dollars an hour.
                  type: number
                offers:
                  description: How many offers the account has.
                  type: integer
                orphans:
                  description: >-
                    The first 100 machines that have our owner mark and that nothing accounts
                    for.
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        description: The cloud's id.
                        type: string
                      name:
                        description: Its name in the cloud.
                        type: string
                      hourlyCost:
                        description: US dollars an hour, if known.
                        type: number
                orphanCount:
                  description: How many orphans there are.
                  type: integer
                orphanHourlyCost:
                  description: What all orphans cost, in US dollars an hour.
                  type: number
                retained:
                  description: Machines and volumes that were left on purpose, by Retain.
                  type: array
                  items:
                    type: object
                    properties:
                      kind:
                        description: Machine or Volume.
                        type: string
                      id:
                        description: The cloud's id.
                        type: string
                      name:
                        description: Its name in the cloud.
                        type: string
                      region:
                        description: Its region.
                        type: string
                      zone:
                        description: Its zone.
                        type: string
                      hourlyCost:
                        description: US dollars an hour, if known.
                        type: number
                otherOwners:
                  description: Other owner marks on machines in this account.
                  type: array
                  items:
                    type: string
                firstListing:
                  description: >-
                    What the account held when it was first listed. orphanPolicy never deletes
                    these machines.
                  type: object
                  properties:
                    time:
                      description: When that was.
                      type: string
                      format: date-time
                    complete:
                      description: Whether every region has been listed.
                      type: boolean
                    attempts:
                      description: The last part of each machine's name.
                      type: array
                      items:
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
