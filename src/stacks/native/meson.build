command_sources += files(
  'cfi.c',
  'rule.c',
  'stack_layout.c',
  'step.c',
  'unwinder.c',
)
