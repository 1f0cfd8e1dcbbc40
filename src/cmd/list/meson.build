command_sources += files(
  'catalog.c',
  'command.c',
  'listing.c',
  'metric_list.c',
  'perf_listing.c',
)
