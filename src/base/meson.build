library_sources += files(
  'arena.c',
  'buf.c',
  'error.c',
  'escape.c',
  'interner.c',
  'json.c',
  'map.c',
  'notes.c',
  'text.c',
  'vec.c',
)

# unicode.h has one implementation for the command, and one for libtally, which needs only libc.
command_sources += files('unicode_utf8proc.c')
library_only_sources = files('unicode_libc.c')
