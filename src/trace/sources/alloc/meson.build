command_sources += files(
  'launch.c',
  'messages.c',
  'source.c',
  'unseen.c',
)
