command_sources += files(
  'control.c',
  'signals.c',
  'spawn.c',
  'unwatched.c',
  'watch.c',
)
