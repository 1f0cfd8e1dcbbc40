# The library that programs load in libpapi's place. It is in a folder that the loader does not
# search, so that only a program that is pointed there gets it.
#
# Only PAPI's header is used, which is the same for every architecture.
papi = dependency('papi', version: '>= 7.0', native: true)
papi_header = ['-idirafter', papi.get_variable('includedir')]
papi_version = papi.version().split('.')

# nodelete: the handlers for signals, forks and exit must outlive a dlclose().
libpapi = shared_library('papi', papi_sources, table_sources, files('../../src/io/jsonfile.c'),
  c_args: papi_header,
  include_directories: includes,
  gnu_symbol_visibility: 'hidden',
  soversion: papi_version[0] + '.' + papi_version[1],
  link_with: library,
  link_args: ['-Wl,--gc-sections,--exclude-libs,ALL,-Bsymbolic-functions,-z,nodelete,-z,now'],
  dependencies: [threads, dl, cc.find_library('rt'), dependency('jansson')],
  install: true,
  install_dir: 'lib' / 'tally' / 'papi',
)
