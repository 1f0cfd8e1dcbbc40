command_sources += files(
  'command.c',
  'metrics.c',
  'print.c',
  'ranks.c',
  'read.c',
  'rules.c',
  'spread.c',
)
