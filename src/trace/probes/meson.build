command_sources += files(
  'exits.c',
  'hit_cost.c',
  'sites.c',
)
