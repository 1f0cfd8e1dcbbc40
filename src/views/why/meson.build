command_sources += files(
  'json.c',
  'text.c',
  'words.c',
)
