command_sources += files('tracks.c', 'words.c')
