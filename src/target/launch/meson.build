command_sources += files(
  'control.c',
  'signals.c',
  'spawn.c',
  'unfollowed.c',
  'watch.c',
)
