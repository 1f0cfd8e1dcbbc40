command_sources += files(
  'columns.c',
  'folded.c',
  'graph.c',
  'json.c',
  'keys.c',
  'text.c',
  'tree.c',
)
