command_sources += files(
  'outline.c',
  'rule.c',
  'step.c',
  'walk.c',
)

# libdw's archive has tables for every architecture, and each start would relocate seven pages of
# them. Only this machine's stacks are unwound. A name that libdw lacks does no harm.
command_sources += files('no_backend.c')
backend_args = []
foreach name : '''
  aarch64 alpha arc arm bpf csky hexagon i386 ia64 loongarch m68k mips ppc ppc64 riscv s390 sh
  sparc x86_64
'''.split()
  if name != host_machine.cpu_family()
    backend_args += '-Wl,--wrap=@0@_init,--defsym=__wrap_@0@_init=no_backend'.format(name)
  endif
endforeach
