command_sources += files(
  'functions.c',
  'plumbing.c',
)
