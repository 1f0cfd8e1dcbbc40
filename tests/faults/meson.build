executable('inject', 'inject.c', 'calls.c', 'old_kernel.c', 'tracee.c',
  override_options: ['b_sanitize=none'],
)
if not static_build
  shared_module('starve', 'starve.c', dependencies: dl, override_options: ['b_sanitize=none'])
endif
