command_sources += files(
  'sampler.c',
  'text.c',
  'top.c',
  'window.c',
)
