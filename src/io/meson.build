library_sources += files(
  'progress.c',
  'sink.c',
  'table.c',
)

command_sources += files(
  'jsonfile.c',
  'shortage.c',
)

# For the command and the fuzz targets: the tests' other programs link the same objects without these.
wrap_source = files('shortage_wrap.c')
wrap_args = []
foreach name : '''
  malloc calloc realloc reallocarray strdup realpath opendir fdopendir fdopen setmntent open64
  openat64 access faccessat stat64 lstat64 fstat64 fstatfs64 readlink read pread pread64 readdir64
'''.split()
  wrap_args += '-Wl,--wrap=' + name
endforeach
