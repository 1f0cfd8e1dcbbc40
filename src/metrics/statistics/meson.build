command_sources += files(
  'elementary.c',
  'moments.c',
  'normal.c',
)
