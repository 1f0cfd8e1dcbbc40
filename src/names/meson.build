command_sources += files(
  'namer.c',
)
