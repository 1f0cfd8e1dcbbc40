command_sources += files(
  'cache_lines.c',
  'collect.c',
  'data_source.c',
  'histogram.c',
  'keys.c',
  'print.c',
)
