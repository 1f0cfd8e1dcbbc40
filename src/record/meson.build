command_sources += files(
  'names.c',
  'off_cpu.c',
  'recorder.c',
  'session.c',
  'setup.c',
)
