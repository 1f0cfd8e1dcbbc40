command_sources += files(
  'filter.c',
  'frames.c',
  'header.c',
  'replay.c',
  'spell.c',
)
