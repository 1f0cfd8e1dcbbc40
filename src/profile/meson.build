command_sources += files(
  'absorb.c',
  'alike.c',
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
