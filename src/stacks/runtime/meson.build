command_sources += files(
  'exports.c',
  'functions.c',
  'landmarks.c',
  'plumbing.c',
  'remote.c',
  'runtime.c',
  'text.c',
)
