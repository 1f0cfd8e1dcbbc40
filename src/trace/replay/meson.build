command_sources += files(
  'filter.c',
  'frames.c',
  'header.c',
  'replay.c',
  'event_name.c',
  'samples.c',
  'records.c',
)
