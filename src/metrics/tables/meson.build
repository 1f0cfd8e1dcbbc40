command_sources += files(
  'aliases.c',
  'cpu_model.c',
  'pmu_json.c',
  'tables.c',
)
