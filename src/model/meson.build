subdir('latency')
subdir('profile')
subdir('timeline')
subdir('syscalls')
