# layers.txt says which of these may include which.
library_sources = []
command_sources = []
bpf_sources = {}
subdir('base')
subdir('sys')
subdir('io')
subdir('lib')
subdir('metrics')
subdir('symbols')
subdir('stacks')
subdir('trace')
subdir('model')
subdir('target')
subdir('views')
subdir('cmd')
