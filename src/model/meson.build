subdir('profile')
subdir('timeline')
subdir('syscalls')
