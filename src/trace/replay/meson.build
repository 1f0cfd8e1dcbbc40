command_sources += files(
  'data_names.c',
  'deferred.c',
  'filter.c',
  'fold.c',
  'frames.c',
  'header.c',
  'inline_hint.c',
  'replay.c',
  'samples.c',
  'sched.c',
  'records.c',
)
