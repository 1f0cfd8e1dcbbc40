library_sources += files(
  'progress.c',
  'sink.c',
  'table.c',
)

command_sources += files(
  'jsonfile.c',
)
