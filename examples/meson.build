# For the compiler's warnings and clang-tidy. The tests build these against an installed copy.
foreach name : ['counters', 'regions', 'sampling', 'words']
  executable('example-' + name, name + '.c', dependencies: core_dep)
endforeach
executable('example-shop', 'symptoms/shop.c', dependencies: dependency('threads'))
