command_sources += files(
  'binary.c',
  'binary_names.c',
  'demangle.c',
  'elf_symbol.c',
  'image.c',
  'jit.c',
  'kallsyms.c',
  'source.c',
  'symtab.c',
)
