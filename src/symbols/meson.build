subdir('disassembly')
subdir('image')
subdir('process')
