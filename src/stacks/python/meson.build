command_sources += files(
  'build.c',
  'codes.c',
  'line_table.c',
  'plumbing.c',
  'python.c',
)
