command_sources += files(
  'browse.c',
  'code_page.c',
  'draw.c',
  'feed.c',
  'keys.c',
  'pages.c',
  'state.c',
  'terminal.c',
  'tree_view.c',
  'zoom.c',
)
