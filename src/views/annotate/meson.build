command_sources += files(
  'listing.c',
  'print.c',
  'source_file.c',
)
