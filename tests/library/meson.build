steps = executable('steps', 'steps.c', dependencies: core_dep)
executable('steps-fake-pmu', 'fake_pmu.c',
  objects: steps.extract_objects('steps.c'),
  dependencies: core_dep,
  link_args: '-Wl,--wrap=syscall',
)
executable('user-reads', 'user_reads.c', dependencies: core_dep)
executable('user-read-cost', '../../bench/user_read.c', dependencies: core_dep)

executable('crowd', 'crowd.c', dependencies: core_dep)
executable('thousand', 'thousand.c', dependencies: core_dep)
if not static_build
  executable('thousand-shared', 'thousand.c', dependencies: tally_dep)
endif
