command_sources += files(
  'blame.c',
  'heavy.c',
  'inference.c',
  'read.c',
  'records.c',
  'releases.c',
  'sections.c',
  'sites.c',
  'summary.c',
  'walk.c',
)
