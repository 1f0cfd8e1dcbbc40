command_sources += files(
  'process.c',
)
