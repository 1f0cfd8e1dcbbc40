if not meson.is_cross_build()
  executable('calls', 'calls.c')
  executable('gaps', 'gaps.c')
  executable('least', 'least.c')
  executable('measure', 'measure.c')
  executable('switches', 'switches.c', dependencies: threads)
  executable('bench-library', 'library.c', 'papi_any_cpu.c',
    dependencies: [tally_dep, dl, cc.find_library('papi')],
    export_dynamic: true,
  )
  executable('bench-papi', 'papi.c', 'papi_any_cpu.c', dependencies: dl, export_dynamic: true)
endif
