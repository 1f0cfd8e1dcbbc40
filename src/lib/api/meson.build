library_sources += files(
  'counters.c',
  'handle.c',
  'fast_read.c',
  'sampler.c',
)
