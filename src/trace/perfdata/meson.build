command_sources += files(
  'describe.c',
  'features.c',
  'order.c',
  'reader.c',
  'records.c',
  'sideband.c',
  'tracepoints.c',
  'writer.c',
)
