command_sources += files(
  'diff.c',
  'print.c',
)
