subdir('metric')
subdir('statistics')
subdir('tables')
