command_sources += files(
  'trial.c',
)
