command_sources += files(
  'picture.c',
)
