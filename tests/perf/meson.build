# One test follows frame pointers out of a leaf that has no frame.
executable('perf', 'front.c',
  dependencies: threads,
  c_args: ['-fno-omit-frame-pointer', '-momit-leaf-frame-pointer', '-fno-optimize-sibling-calls'],
  override_options: plain,
)
