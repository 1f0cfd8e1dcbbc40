command_sources += files(
  'files.c',
  'generated.c',
  'kernel.c',
  'kernel_list.c',
  'namer.c',
  'simpleperf.c',
)
