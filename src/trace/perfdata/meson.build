command_sources += files(
  'describe.c',
  'features.c',
  'feed.c',
  'folder.c',
  'input.c',
  'order.c',
  'reader.c',
  'reader_open.c',
  'records.c',
  'sideband.c',
  'tracepoints.c',
  'writer.c',
)
