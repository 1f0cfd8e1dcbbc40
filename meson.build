project('tally', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2', 'b_pie=true'],
)

cc = meson.get_compiler('c')
static_build = get_option('link') == 'static'

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DTALLY_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wconversion', '-Wshadow', '-Wformat=2', '-Wmissing-prototypes', '-Wstrict-prototypes',
    '-Wno-sign-conversion', '-Wno-unused-parameter', '-Wno-missing-field-initializers',
    '-Wno-format-nonliteral',
    '-fno-math-errno', '-ffunction-sections', '-fdata-sections',
  ),
  language: 'c',
)

public_includes = include_directories('include')
includes = [public_includes, include_directories('src')]
threads = dependency('threads')
dl = cc.find_library('dl', required: false)
embed = find_program('scripts/embed')

subdir('src')

# The objects that the shared library, the archive, the command and the tests share.
core = static_library('tally-core', library_sources,
  include_directories: includes,
  c_args: static_build ? ['-DTALLY_LINK_LIBPFM'] : [],
  gnu_symbol_visibility: 'hidden',
  pic: not static_build,
  dependencies: threads,
)
library = static_library('tally-library', library_only_sources,
  link_whole: core,
  include_directories: includes,
  gnu_symbol_visibility: 'hidden',
  pic: not static_build,
)
system_dep = declare_dependency(
  include_directories: includes,
  link_args: ['-Wl,--gc-sections'] + (static_build ? ['-static'] : []),
  dependencies: [threads, static_build ? cc.find_library('pfm', static: true) : dl],
)
# For programs that use libtally's internals and nothing of the command.
core_dep = declare_dependency(link_with: library, dependencies: system_dep)

if not static_build
  version_script = meson.current_source_dir() / 'src' / 'libtally.map'
  # nodelete: the regions' handlers for exit and for threads must outlive a dlclose().
  libtally = shared_library('tally',
    link_whole: library,
    version: meson.project_version(),
    soversion: '0',
    link_args: ['-Wl,--version-script=' + version_script, '-Wl,--gc-sections', '-Wl,-z,nodelete'],
    link_depends: version_script,
    dependencies: [threads, dl],
    install: true,
  )
  tally_dep = declare_dependency(link_with: libtally, include_directories: public_includes)
  meson.override_dependency('tally', tally_dep)

  archive = custom_target('libtally.a',
    input: library,
    output: 'libtally.a',
    command: [find_program('scripts/seal-archive'), '@INPUT@', '@OUTPUT@',
              find_program('objcopy'), find_program('ar'), cc.cmd_array()],
    build_by_default: true,
    install: true,
    install_dir: get_option('libdir'),
  )
  install_headers('include/tally.h')
  subdir('packaging')
  subdir('man')
endif

if get_option('command').disable_auto_if(meson.is_subproject()).allowed()
  # Each shared library costs a start about 0.1 ms; an archive's unused code costs nothing.
  archives = get_option('link') != 'shared'
  command_deps = [
    # Not through pkg-config, which would add the decompressors that only libdw's dwfl part needs.
    cc.find_library('dw', static: archives),
    cc.find_library('iberty', static: true),
    dependency('libelf', static: archives),
    dependency('libzstd', static: archives),
    dependency('jansson', static: archives),
    dependency('zlib', static: archives),
    dependency('liblzma', static: archives),
    dependency('ncursesw', static: archives),
    dependency('libtraceevent', static: archives),
    dependency('libevent', static: archives),
    dependency('libutf8proc', static: archives),
    cc.find_library('m'),
  ]
  # One object serves every architecture. The build machine's headers give it only the fixed types.
  embed_bpf = executable('embed-bpf', 'scripts/embed-bpf.c',
    dependencies: dependency('libbpf', version: '>= 1.0', native: true),
    override_options: ['b_sanitize=none'],
    c_args: '-fno-sanitize=all', # `make fuzz` instruments through c_args
    native: true,
  )
  multiarch = run_command('cc', '-print-multiarch', check: false).stdout().strip()
  foreach name, source : bpf_sources
    object = custom_target(name + '.bpf.o',
      input: source,
      output: name + '.bpf.o',
      depfile: name + '.bpf.d',
      command: [find_program('clang'), '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-Wextra',
                '-Wno-unused-parameter', '-Wno-missing-field-initializers',
                get_option('werror') ? ['-Werror'] : [],
                '-fdebug-compilation-dir=.', '-ffile-prefix-map=' + meson.current_source_dir() + '/=',
                '-I', meson.current_source_dir() / 'src',
                '-idirafter', '/usr/include' / multiarch,
                '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
    )
    command_sources += custom_target(name + '_loader.c',
      input: object,
      output: name + '_loader.c',
      command: [embed_bpf, 'bpf_' + name, '@INPUT@'],
      capture: true,
    )
  endforeach
  command_core = static_library('tally-command', command_sources,
    dependencies: [system_dep, command_deps],
    pic: not static_build,
  )
  command_dep = declare_dependency(
    link_with: [command_core, core],
    dependencies: [system_dep, command_deps],
  )
  notices = custom_target('notices.txt',
    output: 'notices.txt',
    command: [find_program('scripts/notices'), get_option('link'),
              meson.get_external_property('sys_root', '')],
    depend_files: ['LICENSE', 'packaging/libraries.txt'],
    capture: true,
  )
  notice_texts = custom_target('notice_texts.c',
    input: notices,
    output: 'notice_texts.c',
    command: [embed, 'notice_texts', '@OUTPUT@', '@INPUT@'],
  )
  # These would load shared libraries. Only code that is never called uses them: libtraceevent's
  # plugin loader and libevent's resolver.
  cut_args = []
  foreach name : static_build ? ['dlopen', 'getaddrinfo', 'getprotobynumber', 'getservbyname'] : []
    cut_args += '-Wl,--wrap=@0@,--defsym=__wrap_@0@=abort'.format(name)
  endforeach
  tally = executable('tally', 'src/cmd/main.c', notice_texts,
    dependencies: command_dep,
    # libdw's tables bring thousands of relocations, whose packed form is 18 pages less to read.
    link_args: [cc.get_supported_link_arguments('-Wl,-z,pack-relative-relocs'), cut_args],
    install: true,
  )

  if not static_build
    subdir('packaging/papi')
  endif

  if get_option('tests')
    subdir('tests')
    subdir('examples')
  endif
  if get_option('benchmarks')
    subdir('bench')
  endif
endif
