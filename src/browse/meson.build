command_sources += files(
  'browse.c',
)
