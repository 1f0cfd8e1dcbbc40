command_sources += files(
  'calls.c',
  'latency.c',
  'reader.c',
)
