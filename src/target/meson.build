subdir('launch')
subdir('selection')
subdir('trial')
