command_sources += files(
  'abbreviations.c',
  'cli.c',
  'crash_guard.c',
  'input_options.c',
  'perf_commands.c',
  'sampling_options.c',
  'selection_options.c',
)
