library_sources += files(
  'ring.c',
  'sample.c',
)
