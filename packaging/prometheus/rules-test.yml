# promtool test rules rules-test.yml
rule_files: [rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'tally_events_total{instance="a",event="cycles",cgroup="/"}', values: 0+3840x10}
      - {series: 'tally_events_total{instance="a",event="instructions",cgroup="/"}', values: 0+7680x10}
      - {series: 'tally_events_total{instance="a",event="cycles",cgroup="web"}', values: 0+960x10}
      - {series: 'tally_events_total{instance="a",event="instructions",cgroup="web"}', values: 0+480x10}
      - {series: 'tally_events_total{instance="a",event="cache-misses",cgroup="web"}', values: 0+120x10}
      - {series: 'tally_events_total{instance="a",event="cycles",cgroup="idle"}', values: 0+0x10}
      - {series: 'tally_events_total{instance="a",event="instructions",cgroup="idle"}', values: 0+0x10}
      - {series: 'tally_events_total{instance="a",event="power/energy-pkg/",socket="0"}', values: 0+1920x10}
      - {series: 'tally_events_total{instance="a",event="power/energy-pkg/",socket="1"}', values: 0+3840x10}
      - {series: 'tally_metric{instance="a",metric="memory_bandwidth"}', values: 500+0x10}
      - {series: 'tally_events_total{instance="b",event="cycles"}', values: 0+960x10}
      - {series: 'tally_events_total{instance="b",event="instructions"}', values: 0+3840x10}
    promql_expr_test:
      - expr: '{__name__=~"(instance|cgroup):.*"}'
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:tally_ipc:rate5m{instance="a"}', value: 2}
          - {labels: 'instance:tally_ipc:rate5m{instance="b"}', value: 4}
          - {labels: 'instance:tally_memory_bytes:rate5m{instance="a"}', value: 500}
          - {labels: 'instance:tally_watts:rate5m{instance="a"}', value: 96}
          - {labels: 'cgroup:tally_ipc:rate5m{instance="a",cgroup="web"}', value: 0.5}
          - {labels: 'cgroup:tally_estimated_memory_bytes:rate5m{instance="a",cgroup="web"}', value: 128}
          - {labels: 'cgroup:tally_estimated_watts:rate5m{instance="a",cgroup="web"}', value: 24}
          - {labels: 'cgroup:tally_estimated_watts:rate5m{instance="a",cgroup="idle"}', value: 0}
