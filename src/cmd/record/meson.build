command_sources += files(
  'command.c',
  'session.c',
)
