command_sources += files(
  'describe.c',
  'selection.c',
  'user.c',
)
