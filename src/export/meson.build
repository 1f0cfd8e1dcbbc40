command_sources += files(
  'export.c',
)
