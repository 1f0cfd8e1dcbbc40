command_sources += files(
  'outline.c',
  'rule.c',
  'step.c',
  'walk.c',
)
