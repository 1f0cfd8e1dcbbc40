launch_sources = files(
  'control.c',
  'signals.c',
  'spawn.c',
  'unwatched.c',
  'watch.c',
)
command_sources += launch_sources
