command_sources += files(
  'build.c',
  'code.c',
  'functions.c',
  'heap.c',
  'plumbing.c',
  'scripts.c',
  'v8.c',
)
