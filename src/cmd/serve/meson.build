command_sources += files(
  'cgroup_finder.c',
  'collector.c',
  'command.c',
  'exporter.c',
  'exposition.c',
  'http.c',
  'labels.c',
  'metric_samples.c',
  'serve.c',
  'textfile.c',
)
