library_sources += files(
  'arena.c',
  'buf.c',
  'error.c',
  'escape.c',
  'fixed.c',
  'json.c',
  'map.c',
  'text.c',
  'vec.c',
)
