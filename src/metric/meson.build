command_sources += files(
  'derive.c',
  'elementary.c',
  'moments.c',
  'normal.c',
)
