command_sources += files(
  'code.c',
  'files.c',
  'jit.c',
  'jit_stored.c',
  'kernel.c',
  'kernel_list.c',
  'runtime.c',
  'symbolizer.c',
  'simpleperf.c',
)
