command_sources += files(
  'jsonfile.c',
)
