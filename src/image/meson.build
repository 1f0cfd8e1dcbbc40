command_sources += files(
  'binary.c',
  'binary_names.c',
  'debug_file.c',
  'demangle.c',
  'elf_symbol.c',
  'image.c',
  'jit.c',
  'kallsyms.c',
  'plt.c',
  'shape.c',
  'source.c',
  'symtab.c',
)
