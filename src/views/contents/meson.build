command_sources += files(
  'build_ids.c',
  'dump.c',
  'events.c',
  'record_counts.c',
  'tasks.c',
  'thread_counts.c',
)
