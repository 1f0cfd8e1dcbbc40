command_sources += files(
  'call.c',
  'pairing.c',
  'table.c',
  'tracer.c',
)
command_sources += custom_target('syscall_names.c',
  output: 'syscall_names.c',
  command: [find_program(meson.project_source_root() / 'scripts/syscall-names.py'), cc.cmd_array()],
  capture: true,
)
bpf_sources += {'on_syscall': files('on_syscall.bpf.c')}
