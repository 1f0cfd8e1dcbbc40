command_sources += files(
  'names.c',
  'off_cpu.c',
  'recorder.c',
  'setup.c',
)
