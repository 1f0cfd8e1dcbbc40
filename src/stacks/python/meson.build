command_sources += files(
  'plumbing.c',
)
