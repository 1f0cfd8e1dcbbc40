foreach name : ['steps', 'thousand', 'user_reads']
  executable(name.replace('_', '-'), name + '.c', dependencies: core_dep)
endforeach
executable('steps-fake-pmu', 'steps.c', 'fake_pmu.c',
  dependencies: core_dep,
  link_args: '-Wl,--wrap=syscall',
)
executable('user-read-cost', '../../bench/user_read.c', dependencies: core_dep)

if not static_build
  executable('thousand-shared', 'thousand.c', dependencies: tally_dep)
endif
