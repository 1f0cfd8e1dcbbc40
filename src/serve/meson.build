command_sources += files(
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
