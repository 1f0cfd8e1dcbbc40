command_sources += files(
  'address_space.c',
  'process.c',
  'variable.c',
)
