command_sources += files(
  'annotate.c',
  'cli.c',
  'doctor.c',
  'explain.c',
  'list.c',
  'reading.c',
  'record.c',
  'report.c',
  'script.c',
  'stat.c',
  'stat_options.c',
  'top.c',
)
