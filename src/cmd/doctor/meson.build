command_sources += files(
  'checks.c',
  'command.c',
)
