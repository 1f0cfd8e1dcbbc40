command_sources += files(
  'print.c',
  'ranks.c',
  'read.c',
  'spread.c',
)
