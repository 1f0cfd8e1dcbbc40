command_sources += files(
  'lines.c',
  'summary.c',
)
