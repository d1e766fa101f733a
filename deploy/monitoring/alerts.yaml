# Prometheus rules. Each takes the maximum over pods, so that a change of leader keeps its clock.
groups:
  - name: gpufleet
    rules:
      - alert: GpufleetDeleteStuck
        expr: max by (namespace, fleet) (gpufleet_fleet_failing_deletes) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value }} of the machines of {{ $labels.namespace }}/{{ $labels.fleet }} cannot be
            deleted and may still be billed.
          description: The Fleet's Ready condition has the cloud's reason.
      - alert: GpufleetOrphans
        expr: max by (namespace, backend) (gpufleet_backend_orphans) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} of the machines of {{ $labels.namespace }}/{{ $labels.backend }} belong to
            no Fleet and are being billed.
          description: The Backend's status.orphans lists them.
      - alert: GpufleetBackendDown
        expr: max by (namespace, backend) (gpufleet_backend_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.backend }} is not ready, so its machines can be
            neither started nor ended.
          description: The Backend's Ready condition has the reason.
      - alert: GpufleetDrainHeld
        expr: max by (namespace, fleet) (gpufleet_fleet_held_drains) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: >-
            Workloads hold {{ $value }} of the machines that {{ $labels.namespace }}/{{ $labels.fleet }}
            no longer wants.
          description: Move the workloads, relax their disruption budget, or set spec.drainTimeout.
      # Only a leader reports the gauges above, so without one their alerts are silent.
      - alert: GpufleetNoLeader
        expr: absent(gpufleet_leader == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No gpufleet controller is leading, so no machine is started or ended.
          description: The pod's log and /readyz have the reason.
