subdir('launch')
subdir('selection')
