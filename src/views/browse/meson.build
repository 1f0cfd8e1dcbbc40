command_sources += files(
  'browse.c',
  'calls.c',
  'draw.c',
  'feed.c',
  'keys.c',
  'state.c',
  'terminal.c',
  'text.c',
  'zoom.c',
)
