preload_sources = files('blocks.c', 'lookup.c', 'malloc.c', 'new.c', 'send.c')

# It goes into other programs, so it takes no sanitizer and names no version of libc's symbols.
preload_library = custom_target('libtally-alloc.so',
  input: preload_sources,
  output: 'libtally-alloc.so',
  depend_files: files('channel.h', 'preload.h'),
  command: [cc.cmd_array(), '-std=gnu11', '-D_GNU_SOURCE', '-O2', '-Wall', '-Wextra',
            '-Wno-missing-field-initializers', get_option('werror') ? ['-Werror'] : [],
            '-fPIC', '-fno-plt', '-fno-builtin', '-fno-stack-protector', '-U_FORTIFY_SOURCE',
            '-fasynchronous-unwind-tables', '-ftls-model=initial-exec',
            cc.get_supported_arguments('-mno-outline-atomics'),
            '-I', meson.current_source_dir() / '../..', '-shared', '-nostdlib', '@INPUT@',
            '-Wl,-z,now,-z,noexecstack,--build-id,--no-as-needed', '-l:libdl.so.2',
            '-o', '@OUTPUT@'],
)
command_sources += custom_target('preload_bytes.c',
  input: preload_library,
  output: 'preload_bytes.c',
  command: [find_program('../../../scripts/embed-bytes'), 'preload_bytes', '@INPUT@'],
  capture: true,
)

# For the linter, which reads the compiler's flags from the build.
static_library('preload-linted', preload_sources,
  include_directories: includes,
  c_args: '-Wno-missing-prototypes',
  build_by_default: false,
)
