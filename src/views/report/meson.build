command_sources += files(
  'columns.c',
  'folded.c',
  'graph.c',
  'hierarchy.c',
  'json.c',
  'keys.c',
  'text.c',
  'tree.c',
)
