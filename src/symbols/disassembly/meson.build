command_sources += files(
  'classify.c',
  'loops.c',
  'objdump.c',
  'targets.c',
)
