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
  'layout.c',
  'svg.c',
)
command_sources += custom_target('picture_files.c',
  input: page,
  output: 'picture_files.c',
  command: [embed, 'picture_files', '@OUTPUT@', '@INPUT@'],
)
