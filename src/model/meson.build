subdir('profile')
subdir('timeline')
