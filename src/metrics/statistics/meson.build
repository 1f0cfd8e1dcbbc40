command_sources += files(
  'moments.c',
  'normal.c',
)
