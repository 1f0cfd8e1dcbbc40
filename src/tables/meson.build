tables_sources = files(
  'aliases.c',
  'model.c',
  'sheet.c',
  'tables.c',
)
command_sources += tables_sources
