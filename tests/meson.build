# The workloads are the same in every build. A sanitizer's own work would be counted.
plain = ['b_sanitize=none', 'optimization=2', 'debug=true']

# Not PIE, because tests name its addresses.
executable('workload', 'workloads/workload.c',
  dependencies: threads,
  pie: false,
  link_args: '-no-pie',
  c_args: '-fno-pie',
  override_options: plain,
)

foreach name, link_args : {'profiled': [], 'profiled-static': ['-static']}
  executable(name, 'workloads/profiled.c',
    dependencies: threads,
    c_args: ['-O2', '-fomit-frame-pointer'],
    link_args: link_args,
    pie: link_args.length() == 0,
    override_options: plain + ['b_pie=false'],
  )
endforeach

executable('recorded', 'workloads/recorded.c', dependencies: threads, override_options: plain)

executable('deep', 'workloads/deep.c',
  dependencies: threads,
  c_args: ['-fomit-frame-pointer', '-fno-optimize-sibling-calls', '-fno-stack-clash-protection'],
  override_options: plain,
)
executable('no_bpf', 'workloads/no_bpf.c', override_options: plain)

executable('allocating', 'workloads/allocating.c',
  dependencies: [threads, dl],
  c_args: '-fno-builtin',
  override_options: ['b_sanitize=none', 'b_lto=false', 'optimization=0'],
)

executable('chains', 'workloads/chains.c', dependencies: threads, override_options: plain)

executable('woken', 'workloads/woken.c', dependencies: threads, override_options: plain)

executable('calling', 'workloads/calling.c', dependencies: threads, override_options: plain)
executable('paused', 'workloads/paused.c', dependencies: threads, override_options: plain)
executable('waiting', 'workloads/waiting.c', dependencies: threads, override_options: plain)

# The tests build it again in many ways; this build is for the compiler's warnings and the linter.
foreach name, pie : {'touching': true, 'touching-fixed': false}
  executable(name, 'workloads/touching.c',
    link_args: pie ? [] : ['-no-pie'],
    dependencies: dependency('threads'),
    pie: pie,
    override_options: ['b_sanitize=none', 'b_lto=false', 'optimization=0'],
  )
endforeach
executable('lined', 'workloads/lined.c')
static_library('only-linted', 'workloads/generating.c', 'workloads/relocated.c', 'oracle/routines.c',
  build_by_default: false,
)
executable('stacks', 'workloads/stacks.c', dependencies: threads)
if host_machine.cpu_family() == 'x86_64'
  executable('awkward_code', 'workloads/awkward_code.c', build_by_default: false) # for the linter
  executable('unframed', 'workloads/unframed.c', c_args: '-fno-omit-frame-pointer', override_options: plain)
endif

subdir('library')
subdir('faults')
subdir('drivers')
subdir('oracle')
subdir('papi')
subdir('perf')

if not meson.is_cross_build()
  subdir('fuzz')
  cmocka = dependency('cmocka')
  units = run_command('sh', '-c', 'cd unit && ls test_*.c', check: true).stdout().split()
  foreach source : units
    executable(source.replace('.c', ''), 'unit' / source,
      include_directories: 'fuzz',
      link_with: fuzz_targets,
      dependencies: [command_dep, cmocka],
    )
  endforeach
endif
