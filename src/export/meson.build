command_sources += files(
  'firefox.c',
  'pprof.c',
  'strings.c',
)
