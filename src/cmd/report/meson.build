command_sources += files(
  'command.c',
  'histograms.c',
  'output.c',
)
