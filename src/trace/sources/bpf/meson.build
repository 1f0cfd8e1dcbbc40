command_sources += files(
  'assembly.c',
  'copier.c',
)
bpf_sources += {
  'on_overflow': files('on_overflow.bpf.c'),
  'on_switch': files('on_switch.bpf.c'),
  'on_trace': files('on_trace.bpf.c'),
}
