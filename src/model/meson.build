subdir('profile')
