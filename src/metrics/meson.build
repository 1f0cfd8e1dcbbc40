subdir('metric')
subdir('results')
subdir('statistics')
subdir('tables')
