page = custom_target('report.html',
  input: 'page/page.html',
  output: 'report.html',
  depfile: 'report.html.d',
  command: [find_program('bundle.py'), '@OUTPUT@', '@DEPFILE@', '@INPUT@'],
)

command_sources += files(
  'drawing.c',
  'flame.c',
  'html.c',
  'html_diff.c',
  'html_source.c',
  'html_tracks.c',
  'html_writer.c',
  'layout.c',
  'svg.c',
)
command_sources += custom_target('picture_texts.c',
  input: page,
  output: 'picture_texts.c',
  command: [embed, 'picture_texts', '@OUTPUT@', '@INPUT@'],
)
