# For: tally serve -e cache-misses -M ipc,watts,memory_bandwidth -G '/,GLOB'
# A host's series have the cgroup "/", or none.
groups:
  - name: tally
    rules:
      - record: instance_cgroup_event:tally_events:rate5m
        expr: |
          sum by (job, instance, cgroup, event) (
            rate(tally_events_total{event=~"cycles|instructions|cache-misses"}[5m]))

      - record: instance:tally_ipc:rate5m
        expr: |
          sum by (job, instance) (instance_cgroup_event:tally_events:rate5m{event="instructions", cgroup=~"/?"})
          / (sum by (job, instance) (instance_cgroup_event:tally_events:rate5m{event="cycles", cgroup=~"/?"}) > 0)
      - record: instance:tally_memory_bytes:rate5m
        expr: sum by (job, instance) (avg_over_time(tally_metric{metric="memory_bandwidth"}[5m]))
      - record: instance:tally_watts:rate5m
        expr: |
          max by (job, instance) (sum by (job, instance, event) (
            rate(tally_events_total{event=~"(power[/:]+)?energy-pkg/?"}[5m])))

      - record: cgroup:tally_ipc:rate5m
        expr: |
          sum without (event) (instance_cgroup_event:tally_events:rate5m{event="instructions", cgroup!~"/?"})
          / (sum without (event) (instance_cgroup_event:tally_events:rate5m{event="cycles"}) > 0)
      # Memory controllers and RAPL cannot follow a cgroup, so these two are estimates: a 64-byte
      # line for each miss, and the host's power shared out by cycles.
      - record: cgroup:tally_estimated_memory_bytes:rate5m
        expr: |
          64 * sum without (event) (instance_cgroup_event:tally_events:rate5m{event="cache-misses", cgroup!~"/?"})
      - record: cgroup:tally_estimated_watts:rate5m
        expr: |
          sum without (event) (instance_cgroup_event:tally_events:rate5m{event="cycles", cgroup!~"/?"})
          * on (job, instance) group_left () (
            instance:tally_watts:rate5m
            / (sum by (job, instance) (instance_cgroup_event:tally_events:rate5m{event="cycles", cgroup=~"/?"}) > 0))
