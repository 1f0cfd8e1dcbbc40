command_sources += files(
  'summary.c',
)
