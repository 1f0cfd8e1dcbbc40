command_sources += files(
  'layout.c',
  'process.c',
)
