command_sources += files(
  'command.c',
  'shares.c',
)
