command_sources += files(
  'catalog.c',
  'checks.c',
  'decode.c',
  'explain_json.c',
  'explain_text.c',
  'listing.c',
  'metric_list.c',
  'outline.c',
  'trial.c',
)
