command_sources += files(
  'latency.c',
)
