command_sources += files(
  'diff.c',
  'gates.c',
  'print.c',
  'shares.c',
)
