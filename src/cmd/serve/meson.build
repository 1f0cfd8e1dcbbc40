command_sources += files(
  'command.c',
  'exporter.c',
  'exposition.c',
  'figures.c',
  'finder.c',
  'http.c',
  'labels.c',
  'ledger.c',
  'serve.c',
  'textfile.c',
)
