import('pkgconfig').generate(libtally,
  description: 'Counting and sampling with Linux perf events',
)

cmake = configuration_data({
  'VERSION': meson.project_version(),
  'LIBDIR': get_option('prefix') / get_option('libdir'),
  'INCLUDEDIR': get_option('prefix') / get_option('includedir'),
})
foreach name : ['tallyConfig.cmake', 'tallyConfigVersion.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: cmake,
    install_dir: get_option('libdir') / 'cmake' / 'tally',
  )
endforeach

if get_option('command').disable_auto_if(meson.is_subproject()).allowed()
  install_data('completions/tally.bash',
    rename: 'tally',
    install_dir: get_option('datadir') / 'bash-completion' / 'completions',
  )
  configure_file(
    input: 'systemd/tally.service.in',
    output: 'tally.service',
    configuration: {'BINDIR': get_option('prefix') / get_option('bindir')},
    install_dir: 'lib' / 'systemd' / 'system',
  )
  install_data('kubernetes/daemonset.yaml', 'prometheus/rules.yml',
    install_dir: get_option('datadir') / 'tally',
  )
  install_data('completions/_tally', install_dir: get_option('datadir') / 'zsh' / 'site-functions')
endif
