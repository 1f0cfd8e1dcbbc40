command_sources += files(
  'describe.c',
  'features.c',
  'folder.c',
  'order.c',
  'reader.c',
  'records.c',
  'sideband.c',
  'tracepoints.c',
  'writer.c',
)
