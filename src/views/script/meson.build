command_sources += files(
  'counts.c',
  'decoder.c',
  'details.c',
  'fields.c',
  'frames.c',
  'lines.c',
  'payloads.c',
  'script.c',
  'writer.c',
)
