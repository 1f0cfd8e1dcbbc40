subdir('bpf')
command_sources += files(
  'existing.c',
  'perf_source.c',
  'queue.c',
  'sampler.c',
  'setup.c',
)
subdir('pause')
