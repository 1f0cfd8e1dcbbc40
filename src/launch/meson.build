command_sources += files(
  'control.c',
  'signals.c',
  'spawn.c',
  'watch.c',
)
