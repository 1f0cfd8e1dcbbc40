command_sources += files(
  'command.c',
  'held_output.c',
  'text.c',
  'top.c',
  'window.c',
)
