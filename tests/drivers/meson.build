if not static_build
  shared_module('drivers', 'preload.c', 'intel.c', 'amd.c', 'records.c',
    c_args: '-U_FORTIFY_SOURCE',
    dependencies: dl,
    override_options: ['b_sanitize=none'],
  )
endif
