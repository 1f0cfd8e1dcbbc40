command_sources += files(
  'command.c',
  'run.c',
  'switch_option.c',
)
