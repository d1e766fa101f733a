apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backends.gpufleet.dev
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
        - name: Retained
          type: integer
          jsonPath: .status.retainedCount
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
            One cloud account. The Fleets in the same namespace can rent machines from it.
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
              description: The account, and the limits on its use.
              type: object
              required: [type]
              properties:
                type:
                  description: The cloud. It cannot be changed.
                  type: string
                  enum: [digitalocean, crusoe, cloudrift, nebius, aws, gcp, azure, oci, lambda,
                    verda, hotaisle, cudo, vultr, ssh, local, datacrunch, kubernetes, runpod,
                    vastai]
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: type cannot be changed; make another Backend
                secretRef:
                  description: >-
                    The Secret that holds the account's credentials. White space around its values
                    is ignored. Without a Secret, the Backend uses the cloud identity of the
                    controller's pod, if --ambient-credentials names the Backend's namespace.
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
                  description: The regions to use. By default, all regions.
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
                    Limits on all machines of this Backend together. Each machine counts at its
                    launch price. The namespace's retained and orphaned machines count too. A limit
                    below the current use blocks new machines, but deletes none.
                  type: object
                  properties:
                    maxInstances:
                      description: The maximum number of machines.
                      type: integer
                      minimum: 0
                    maxHourlyCost:
                      description: The maximum cost, in US dollars an hour.
                      type: number
                      minimum: 0
                      maximum: 1000000
                pollInterval:
                  description: >-
                    How often the controller lists the account's machines when nothing is changing.
                    During launches and deletions it lists them every 1 to 15 seconds, depending on
                    the account's size and rate limit.
                  type: string
                  maxLength: 64
                  pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                  default: 30s
                requestsPerMinute:
                  description: >-
                    The maximum number of calls to the cloud in a minute. By default, the cloud's
                    own rate limit. 0 means no limit.
                  type: integer
                  minimum: 0
                  maximum: 1000000
                settleTime:
                  description: >-
                    The longest time that a new machine can be missing from the cloud's list. Each
                    cloud has its own default.
                  type: string
                  maxLength: 64
                  pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                orphanPolicy:
                  description: >-
                    What to do with an orphan, which is a machine that has this controller's owner
                    mark but no Fleet. Delete deletes it after orphanGracePeriod, unless it belongs
                    to another namespace or already existed when the account was first listed.
                  type: string
                  enum: [Report, Delete]
                  default: Report
                orphanGracePeriod:
                  description: >-
                    How long to wait before deleting an orphan, or a disk that has no machine and no
                    Fleet.
                  type: string
                  maxLength: 64
                  pattern: ^(0|([0-9]{1,9}(ms|s|m|h|d|w))+)$
                  default: 1h
                prices:
                  description: >-
                    The price of each instance type, in US dollars an hour. These prices override
                    those from the cloud and from the catalog. An instance type without any price is
                    not rented.
                  type: object
                  maxProperties: 4096
                  additionalProperties:
                    type: number
                    minimum: 0
                    maximum: 1000000
                catalogURL:
                  description: >-
                    The URL of a price list in gpuhunt's CSV format, plain or zipped. It is used for
                    offers that have no price from the cloud. The host must be named by
                    --allow-endpoint.
                  type: string
                  maxLength: 2048
                  pattern: ^https?://
                sshKeySecretRef:
                  description: >-
                    The Secret with the SSH key that the controller logs in with, under
                    ssh-privatekey. By default, the controller generates a key and stores it in the
                    Secret <backend>-ssh.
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
                        The name or id of the project that new Droplets are moved to. By default,
                        they stay in the team's default project.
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
                      description: >-
                        The UUID of the project that holds the VMs. The project's name does not work
                        here.
                      type: string
                      maxLength: 36
                      pattern: ^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$
                kubernetes:
                  description: Settings of a Backend of type kubernetes.
                  type: object
                  properties:
                    namespace:
                      description: >-
                        Where pods and claims are made. The default is the namespace of the
                        kubeconfig's context.
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    nodeSelector:
                      description: Only Nodes with these labels are used.
                      type: object
                      maxProperties: 32
                      additionalProperties:
                        type: string
                        maxLength: 63
                    tolerations:
                      description: >-
                        The taints that pods tolerate, as in a pod's spec. A pod with GPUs always
                        tolerates the taint that is named after them, such as nvidia.com/gpu.
                      type: array
                      maxItems: 32
                      items:
                        type: object
                        properties:
                          key:
                            description: The taint's key. With Exists, omit it to match any key.
                            type: string
                            maxLength: 317
                          operator:
                            description: Exists matches any value. The default is Equal.
                            type: string
                            enum: [Equal, Exists]
                          value:
                            description: The taint's value.
                            type: string
                            maxLength: 63
                          effect:
                            description: The taint's effect. By default, any effect matches.
                            type: string
                            enum: [NoSchedule, PreferNoSchedule, NoExecute]
                    runtimeClassName:
                      description: The RuntimeClass of pods, such as nvidia on k3s.
                      type: string
                      maxLength: 253
                    storageClassName:
                      description: The StorageClass of volumes. By default, the cluster's default.
                      type: string
                      maxLength: 253
                runpod:
                  description: Settings of a Backend of type runpod.
                  type: object
                  properties:
                    communityCloud:
                      description: >-
                        Also rent in Community Cloud, whose hosts belong to third parties. They can
                        read whatever a container holds.
                      type: boolean
                      default: false
                vastai:
                  description: Settings of a Backend of type vastai.
                  type: object
                  properties:
                    verifiedOnly:
                      description: >-
                        Rent only hosts that Vast.ai has verified, and that are in a certified data
                        center. A host's owner can read whatever a container holds.
                      type: boolean
                      default: true
                    minReliability:
                      description: The least reliability score of a host, from 0 to 1.
                      type: number
                      minimum: 0
                      maximum: 1
                      default: 0.95
                cloudrift:
                  description: Settings of a Backend of type cloudrift.
                  type: object
                  properties:
                    teamID:
                      description: >-
                        The UUID of the team that owns and pays for the rentals. By default, they
                        belong to the owner of the API key.
                      type: string
                      maxLength: 36
                      pattern: ^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$
                    protocolVersion:
                      description: >-
                        The version of CloudRift's protocol, as a date, or ~upcoming for the newest.
                        The default is 2026-09-08. Set this field when CloudRift withdraws that
                        version.
                      type: string
                      maxLength: 10
                      pattern: ^([0-9]{4}-[0-9]{2}-[0-9]{2}|~upcoming)$
                nebius:
                  description: Settings of a Backend of type nebius.
                  type: object
                  properties:
                    projects:
                      description: >-
                        The ids of the projects to use, at most one in each region. By default, the
                        projects of the service account's tenant, which requires the viewer role on
                        the tenant.
                      type: array
                      maxItems: 64
                      x-kubernetes-list-type: set
                      items:
                        type: string
                        minLength: 1
                        maxLength: 128
                    fabrics:
                      description: >-
                        The InfiniBand fabrics that GPU clusters can use, such as fabric-3 or
                        us-central1-a. By default, any fabric that fits the platform and region.
                      type: array
                      maxItems: 64
                      x-kubernetes-list-type: set
                      items:
                        type: string
                        minLength: 1
                        maxLength: 63
                    publicIPs:
                      description: Whether each VM gets a public address. The default is true.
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
                        The subnets to use in each region, as a map from a region to subnet ids, one
                        for each zone. They override vpcs. Their routes are not checked.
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
                        Security groups that machines join in addition to the two that the
                        controller creates, as a map from a region to group ids. Traffic that these
                        groups allow gets in, even if a Fleet's ingress does not list it.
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
                        Whether machines get a public address. The default is true. With false, the
                        subnet needs outbound access, such as a NAT gateway.
                      type: boolean
                    instanceProfile:
                      description: >-
                        The name or ARN of the machines' IAM instance profile. By default, they have
                        none.
                      type: string
                      minLength: 1
                      maxLength: 2048
                    roleARN:
                      description: >-
                        An IAM role to assume, with the Secret's key or the pod's identity. Machines
                        are then rented in that role's account.
                      type: string
                      maxLength: 2048
                      pattern: ^arn:[a-z-]+:iam::[0-9]{12}:role/.+$
                    externalID:
                      description: The external id that the trust policy of roleARN requires.
                      type: string
                      minLength: 2
                      maxLength: 1224
                    kmsKey:
                      description: >-
                        The KMS key that encrypts new disks, as an id, an ARN or alias/NAME. An ARN
                        limits the Backend to the key's region. By default, the account's default
                        key for EBS.
                      type: string
                      minLength: 1
                      maxLength: 2048
                    metadataHopLimit:
                      description: >-
                        The hop limit of the metadata service. The default is 1. With 2, containers
                        can use instanceProfile, and can also read the Fleet's env and join token.
                      type: integer
                      minimum: 1
                      maximum: 64
                    extraInstanceTypes:
                      description: >-
                        Instance types to offer in addition to the GPU types and the usual CPU
                        families, as names or as patterns such as m5.*.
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
                        The project in which machines are created. If the Secret holds a service
                        account key, the default is that key's project. Otherwise this field is
                        required.
                      type: string
                      maxLength: 128
                      pattern: ^[a-z0-9][-a-z0-9.:]*$
                    vpc:
                      description: >-
                        The VPC network of each machine's main interface. By default, the network
                        named default.
                      type: string
                      maxLength: 63
                      pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                    vpcProjectID:
                      description: >-
                        The host project of a shared VPC. It holds vpc, extraVPCs and roceVPCs. The
                        controller creates no firewall rules there. Each machine enforces ingress
                        itself.
                      type: string
                      maxLength: 128
                      pattern: ^[a-z0-9][-a-z0-9.:]*$
                    extraVPCs:
                      description: >-
                        VPC networks for the extra network interfaces of a Fleet with placement
                        Cluster, used in order. A3 High and Edge need 4, and A3 Mega needs 8. A3
                        Ultra, A4 and A4X need 1.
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
                        Whether machines get an external address. The default is true. With false,
                        the region needs Cloud NAT.
                      type: boolean
                    natCheck:
                      description: >-
                        Set to false if machines without an external address reach the internet in
                        another way than through Cloud NAT.
                      type: boolean
                    serviceAccount:
                      description: >-
                        The e-mail address of the service account that machines run as. By default,
                        they have none.
                      type: string
                      minLength: 1
                      maxLength: 254
                    tcpx:
                      description: >-
                        Software for GPUDirect-TCPX on A3 High and A3 Edge. The versions must be
                        compatible.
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
                        Software for GPUDirect-TCPXO on A3 Mega. The versions must be compatible.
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
                        Software for RoCE on A3 Ultra, A4 and A4X. The versions must be compatible.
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
                        The id or domain of the Microsoft Entra tenant. Required with a Secret. With
                        the pod's identity, the default is the pod's tenant.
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
                        An existing resource group. It holds everything that the controller creates,
                        in all regions.
                      type: string
                      minLength: 1
                      maxLength: 90
                    subnets:
                      description: >-
                        The subnet for new machines in each region, as a map from a region, such as
                        eastus, to a subnet's resource id, GROUP/NETWORK/SUBNET or NETWORK/SUBNET.
                        In other regions, the controller creates a virtual network.
                      type: object
                      maxProperties: 128
                      additionalProperties:
                        type: string
                        minLength: 1
                        maxLength: 512
                    publicIPs:
                      description: >-
                        Whether machines get a public address. The default is true. With false, only
                        the regions in subnets are used, and each subnet needs its own outbound
                        access, such as a NAT gateway.
                      type: boolean
                oci:
                  description: Settings of a Backend of type oci.
                  type: object
                  properties:
                    compartmentID:
                      description: >-
                        The OCID of the compartment that holds everything that the controller
                        creates. By default, the tenancy's root compartment.
                      type: string
                      minLength: 1
                      maxLength: 255
                    region:
                      description: >-
                        Any region that the tenancy subscribes to. The controller asks it for the
                        list of the other regions. By default, the controller tries the regions in
                        spec.regions and subnets, then the pod's region, and then us-ashburn-1.
                      type: string
                      pattern: ^[a-zA-Z0-9-]+$
                      maxLength: 63
                    subnets:
                      description: >-
                        The subnet for new machines in each region, as a map from a region, such as
                        us-ashburn-1, to a subnet's OCID. In other regions, the controller creates a
                        network.
                      type: object
                      maxProperties: 128
                      additionalProperties:
                        type: string
                        minLength: 1
                        maxLength: 255
                    gpuImages:
                      description: >-
                        The image for GPU machines in each region, as a map from a region to an
                        image's OCID. A Fleet's image overrides it. By default, Oracle's newest
                        Ubuntu 22.04 for the shape.
                      type: object
                      maxProperties: 128
                      additionalProperties:
                        type: string
                        minLength: 1
                        maxLength: 255
                    publicIPs:
                      description: >-
                        Whether machines get a public address. The default is true. A machine in a
                        private subnet never gets one.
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
                        Set to true only if nothing but this Backend creates VMs in the team. If the
                        reply to a create request is lost, the controller then adopts the one new VM
                        that has no description, and may later delete it. With false, launches stop
                        until a person identifies that VM.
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
                        The hosts. The controller needs --allow-endpoint for each. Remove a host
                        only when no Instance uses it.
                      type: array
                      minItems: 1
                      maxItems: 256
                      items:
                        type: object
                        required: [address]
                        properties:
                          address:
                            description: >-
                              The host name or IP address at which the controller, or the jump host,
                              reaches this host.
                            type: string
                            minLength: 1
                            maxLength: 253
                          port:
                            description: The SSH port. The default is 22.
                            type: integer
                            minimum: 1
                            maximum: 65535
                          user:
                            description: >-
                              The user to log in as. It must be root, which is the default, or a
                              user who can run sudo without a password.
                            type: string
                            minLength: 1
                            maxLength: 64
                          privateAddress:
                            description: >-
                              The address at which the other hosts reach this host. By default, the
                              same as address.
                            type: string
                            minLength: 1
                            maxLength: 253
                          hostKey:
                            description: >-
                              The public key that the host must present, such as the line in
                              /etc/ssh/ssh_host_ed25519_key.pub. By default, any key is accepted.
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
                          description: The SSH port. The default is 22.
                          type: integer
                          minimum: 1
                          maximum: 65535
                        user:
                          description: >-
                            The user to log in as. By default, the user of the destination host.
                          type: string
                          minLength: 1
                          maxLength: 64
                        hostKey:
                          description: >-
                            The public key that the jump host must present. By default, any key is
                            accepted.
                          type: string
                          minLength: 1
                          maxLength: 4096
              x-kubernetes-validations:
                - rule: '!has(self.digitalocean) || self.type == ''digitalocean'''
                  message: digitalocean is only for a Backend of type digitalocean
                - rule: '!has(self.crusoe) || self.type == ''crusoe'''
                  message: crusoe is only for a Backend of type crusoe
                - rule: '!has(self.kubernetes) || self.type == ''kubernetes'''
                  message: kubernetes is only for a Backend of type kubernetes
                - rule: '!has(self.runpod) || self.type == ''runpod'''
                  message: runpod is only for a Backend of type runpod
                - rule: '!has(self.vastai) || self.type == ''vastai'''
                  message: vastai is only for a Backend of type vastai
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
                  description: The cloud account that the credentials belong to.
                  type: string
                instances:
                  description: The number of Instances on this Backend, in any phase.
                  type: integer
                hourlyCost:
                  description: >-
                    The total cost, in US dollars an hour, of those Instances, the namespace's
                    retained and orphaned machines, and `volumeHourlyCost`.
                  type: number
                volumeHourlyCost:
                  description: >-
                    The cost, in US dollars an hour, of the Backend's Volumes and the namespace's
                    retained and orphaned disks. Only disks with a price from the cloud count.
                  type: number
                unpricedVolumes:
                  description: >-
                    The number of billed disks whose price the cloud does not report. `hourlyCost`
                    does not include them, and is absent if nothing else is billed.
                  type: integer
                offers:
                  description: How many offers the account has.
                  type: integer
                orphans:
                  description: >-
                    The first 100 orphans. These are machines and disks that have this controller's
                    owner mark, but belong to no object.
                  type: array
                  items:
                    type: object
                    properties:
                      kind:
                        description: Volume for a disk; absent for a machine.
                        type: string
                      id:
                        description: The cloud's id.
                        type: string
                      name:
                        description: Its name in the cloud.
                        type: string
                      region:
                        description: A machine's region.
                        type: string
                      zone:
                        description: A machine's zone.
                        type: string
                      hourlyCost:
                        description: US dollars an hour, if known.
                        type: number
                      queued:
                        description: True for a request that waits for capacity, and may start.
                        type: boolean
                orphanCount:
                  description: How many orphans there are.
                  type: integer
                orphanHourlyCost:
                  description: What all orphans cost, in US dollars an hour.
                  type: number
                retained:
                  description: >-
                    Machines and disks that were kept on purpose, because of a Retain policy.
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
                      configuration:
                        description: >-
                          The versions of the SSH keys and open ports that the machine has.
                        type: string
                      retainedByUser:
                        description: >-
                          Whether Retain was set on the disk's Volume itself. A new Volume for the
                          disk then gets it too.
                        type: boolean
                retainedCount:
                  description: How many retained machines there are.
                  type: integer
                retainedHourlyCost:
                  description: What the retained machines cost, in US dollars an hour.
                  type: number
                otherOwners:
                  description: The other owners whose marks are on machines in this account.
                  type: array
                  items:
                    type: string
                otherOwnerMachines:
                  description: How many machines have the marks of those owners.
                  type: integer
                otherOwnerHourlyCost:
                  description: >-
                    What those machines cost, in US dollars an hour, as far as their prices are
                    known.
                  type: number
                firstListing:
                  description: >-
                    The machines that the account had when it was first listed, and the new orphans
                    that it had after a possible restore of etcd. orphanPolicy never deletes them.
                  type: object
                  properties:
                    time:
                      description: The time of the first listing.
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
                awaitsFullListing:
                  description: >-
                    True if this status may come from a backup of etcd, until every region has been
                    listed again. Meanwhile no orphan is deleted, and no Fleet that may use this
                    Backend gets a new disk that outlives its machine.
                  type: boolean
                firstDiskListing:
                  description: >-
                    The disks of volumes that the account had when its disks were first listed, and
                    the new orphans that it had after a possible restore of etcd. orphanPolicy never
                    deletes them.
                  type: object
                  properties:
                    complete:
                      description: Whether every region has been listed, and each Fleet's disks have Volumes.
                      type: boolean
                    names:
                      description: The disks that had neither Volume nor Fleet.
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
