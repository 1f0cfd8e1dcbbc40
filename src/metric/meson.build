command_sources += files(
  'derive.c',
  'moments.c',
  'normal.c',
)
