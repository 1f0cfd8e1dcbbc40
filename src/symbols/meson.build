subdir('image')
subdir('process')
