command_sources += files(
  'durations.c', 'moments.c',
  'normal.c',
)
