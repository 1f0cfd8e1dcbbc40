command_sources += files(
  'metrics.c',
  'print.c',
  'ranks.c',
  'read.c',
  'spread.c',
)
