command_sources += files(
  'metric_rows.c',
  'places.c',
  'results.c',
)
