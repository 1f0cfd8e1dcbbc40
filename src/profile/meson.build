command_sources += files(
  'absorb.c',
  'branches.c',
  'costs.c',
  'functions.c',
  'load.c',
  'paths.c',
  'profile.c',
  'rename.c',
  'stacks.c',
  'summary.c',
  'trust.c',
)
