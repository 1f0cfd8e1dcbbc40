command_sources += files(
  'command.c',
  'sampler.c',
  'text.c',
  'top.c',
  'window.c',
)
