library_sources += files(
  'progress.c',
  'sink.c',
  'table.c',
)
