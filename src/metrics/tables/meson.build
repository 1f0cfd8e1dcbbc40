command_sources += files(
  'aliases.c',
  'model.c',
  'sheet.c',
  'tables.c',
)
