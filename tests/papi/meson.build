if not static_build
  # It has no run path, so LD_LIBRARY_PATH chooses between the two libraries, as for any program.
  executable('papi-client', 'client.c',
    c_args: papi_header,
    link_args: libpapi.full_path(),
    link_depends: libpapi,
    dependencies: threads,
  )
endif
