apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: budgets.gpufleet.dev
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
    kind: Budget
    listKind: BudgetList
    plural: budgets
    singular: budget
    shortNames: [gbudget]
    categories: [gpufleet]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Limit
          type: number
          jsonPath: .spec.monthlyLimit
        - name: Spent
          type: number
          jsonPath: .status.spent
        - name: Projected
          type: number
          jsonPath: .status.projected
        - name: Exhausted
          type: string
          jsonPath: .status.exhaustedAt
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
            Limits on what a namespace spends, over all its Backends. If there are several Budgets,
            all of them apply.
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
              description: The limits. With none, the Budget only reports.
              type: object
              properties:
                monthlyLimit:
                  description: US dollars for each calendar month, in UTC.
                  type: number
                  minimum: 0
                  maximum: 1000000000
                maxHourlyCost:
                  description: >-
                    US dollars an hour for all the namespace's machines. Lowering it stops launches,
                    and deletes nothing.
                  type: number
                  minimum: 0
                  maximum: 1000000000
                whenSpent:
                  description: >-
                    StopLaunches starts no machine once monthlyLimit is spent. Release also drains
                    and deletes the machines in time to stay within it, even protected ones and
                    those of paused Fleets. Volumes stay, unless their reclaimPolicy is Delete.
                    Retained and orphaned machines stay too, and can exceed the limit.
                  type: string
                  enum: [StopLaunches, Release]
                  default: StopLaunches
                warnAt:
                  description: The percentages of monthlyLimit that raise an Event and an alert.
                  type: array
                  maxItems: 10
                  default: [80]
                  items:
                    type: integer
                    minimum: 1
                    maximum: 100
              x-kubernetes-validations:
                - rule: self.whenSpent != 'Release' || has(self.monthlyLimit)
                  message: whenSpent Release needs a monthlyLimit
            status:
              description: What the controller has observed.
              type: object
              default:
                observedGeneration: -1
              properties:
                month:
                  description: The month that this status is about, such as 2030-01.
                  type: string
                spent:
                  description: US dollars spent in that month, up to updatedAt.
                  type: number
                hourlyCost:
                  description: The present rate, in US dollars an hour.
                  type: number
                projected:
                  description: What will have been spent when the month ends, at the present rate.
                  type: number
                exhaustedAt:
                  description: >-
                    When the present rate reaches monthlyLimit, or reached it. It is absent if that
                    is not in this month.
                  type: string
                  format: date-time
                warning:
                  description: The highest of warnAt that has been reached.
                  type: integer
                releasedAt:
                  description: >-
                    When Release began. It lasts until the month ends or the spec is changed.
                  type: string
                  format: date-time
                updatedAt:
                  description: When this status was written. At a steady rate, that is every hour.
                  type: string
                  format: date-time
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
