subdir('alloc')
subdir('bpf')
command_sources += files(
  'existing.c',
  'hardware.c',
  'perf_source.c',
  'python_target.c',
  'queue.c',
  'sampler.c',
  'setup.c',
  'setup_describe.c',
  'wakeups.c',
)
subdir('pause')
