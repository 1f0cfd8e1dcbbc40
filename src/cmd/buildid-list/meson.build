command_sources += files(
  'command.c',
)
