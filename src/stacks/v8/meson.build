command_sources += files(
  'build.c',
  'code.c',
  'deopt.c',
  'functions.c',
  'heap.c',
  'plumbing.c',
  'scripts.c',
  'v8.c',
)
