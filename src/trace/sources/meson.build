command_sources += files(
  'existing.c',
  'queue.c',
  'rings.c',
)
