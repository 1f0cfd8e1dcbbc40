command_sources += files(
  'code_cache.c',
  'hotspot.c',
  'methods.c',
  'plumbing.c',
  'scopes.c',
  'vmstructs.c',
)
