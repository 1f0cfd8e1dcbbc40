library_sources += files(
  'region.c',
  'registry.c',
  'report.c',
  'summary.c',
)
