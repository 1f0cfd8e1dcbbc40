command_sources += files(
  'bind.c',
  'bottleneck.c',
  'choose.c',
  'derive.c',
  'event_groups.c',
  'formula.c',
  'formula_parse.c',
  'library.c',
  'machine.c',
  'metric.c',
  'planned_metric.c',
)
command_sources += custom_target('metric_texts.c',
  input: files('data/core.json', 'data/topdown.json', 'data/system.json'),
  output: 'metric_texts.c',
  command: [embed, 'metric_texts', '@OUTPUT@', '@INPUT@'],
)
