library_sources += files(
  'counters.c',
  'handle.c',
  'quick.c',
  'sampler.c',
)
