command_sources += files(
  'cli.c',
  'input_options.c',
  'sampling_options.c',
  'selection_options.c',
)
