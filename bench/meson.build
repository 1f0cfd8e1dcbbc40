if not meson.is_cross_build()
  executable('calls', 'calls.c')
  executable('gaps', 'gaps.c')
  executable('least', 'least.c')
  executable('measure', 'measure.c')
  executable('switches', 'switches.c', dependencies: threads)
  executable('bench-library', 'library.c',
    dependencies: [tally_dep, dl, cc.find_library('papi')],
    export_dynamic: true,
  )
endif
