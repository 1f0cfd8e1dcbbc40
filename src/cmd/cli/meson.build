command_sources += files(
  'cli.c',
  'input_options.c',
  'metric_options.c',
  'sampling_options.c',
)
