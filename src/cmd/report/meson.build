command_sources += files(
  'command.c',
  'contents.c',
  'fields.c',
  'histograms.c',
  'output.c',
)
