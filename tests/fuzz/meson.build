fuzz_targets = static_library('fuzz-targets',
  'alloc.c',
  'baseline.c',
  'binary.c',
  'events.c',
  'fuzz.c',
  'machine.c',
  'go.c',
  'hotspot.c',
  'metrics.c',
  'names.c',
  'pieces.c',
  'probes.c',
  'proc.c',
  'program.c',
  'python.c',
  'recording.c',
  'results.c',
  'symbols.c',
  'syscalls.c',
  'sysfs.c',
  'unwind.c',
  'v8.c',
  dependencies: command_dep,
)
executable('fuzz-replay', 'replay.c',
  link_with: fuzz_targets,
  dependencies: command_dep,
)

# Compiled in every build, for the warnings and the linter.
libfuzzer_entry = static_library('fuzz-entry', 'libfuzzer.c', dependencies: command_dep)
if get_option('fuzz')
  executable('fuzz',
    link_whole: libfuzzer_entry,
    link_with: fuzz_targets,
    link_args: '-fsanitize=fuzzer',
    dependencies: command_dep,
  )
endif
