command_sources += files(
  'exports.c',
  'functions.c',
  'plumbing.c',
  'remote.c',
  'runtime.c',
  'text.c',
)
