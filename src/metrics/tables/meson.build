# The PAPI-compatible library has them too.
table_sources = files(
  'aliases.c',
  'cpu_model.c',
  'pmu_json.c',
  'tables.c',
)
command_sources += table_sources
