command_sources += files(
  'baseline.c',
  'compare.c',
  'comparison.c',
  'document.c',
  'estimate.c',
  'launcher.c',
  'meter.c',
  'platform.c',
  'print.c',
  'rounds.c',
  'schedule.c',
  'words.c',
)
