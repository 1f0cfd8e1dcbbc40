command_sources += files(
  'command.c',
  'run.c',
)
