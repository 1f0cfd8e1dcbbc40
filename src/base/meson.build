library_sources += files(
  'arena.c',
  'buf.c',
  'error.c',
  'escape.c',
  'fixed.c',
  'interner.c',
  'json.c',
  'map.c',
  'notes.c',
  'text.c',
  'vec.c',
)
