command_sources += files(
  'assembly.c',
  'assembly_json.c',
  'assembly_text.c',
  'hot_loops.c',
  'jumps.c',
  'listing.c',
  'print.c',
  'rows.c',
  'source_file.c',
)
