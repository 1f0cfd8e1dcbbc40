command_sources += files(
  'advice.c',
  'attached_time.c',
  'disturbance.c',
  'held_samples.c',
  'off_cpu.c',
  'ordering.c',
  'recorder.c',
  'session.c',
  'sink.c',
  'stack_builder.c',
  'symbol_store.c',
  'tasks.c',
)
