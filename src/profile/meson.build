command_sources += files(
  'branches.c',
  'costs.c',
  'functions.c',
  'load.c',
  'paths.c',
  'profile.c',
  'stacks.c',
  'summary.c',
  'trust.c',
)
