command_sources += files(
  'data_names.c',
  'deferred.c',
  'filter.c',
  'fold.c',
  'frames.c',
  'header.c',
  'inline_hint.c',
  'replay.c',
  'event_name.c',
  'samples.c',
  'sched.c',
  'records.c',
)
