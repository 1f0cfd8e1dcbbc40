command_sources += files(
  'firefox.c',
  'firefox_tables.c',
  'pprof.c',
  'string_table.c',
  'trace.c',
)
