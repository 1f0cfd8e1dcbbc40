# Each NAME.SECTION.scd here is a page. A page that documents several functions is installed
# under each name on its NAME line.
scdoc = find_program('scdoc', native: true, required: false)
if scdoc.found()
  foreach source : run_command('sh', '-c', 'ls *.scd || true', check: true).stdout().split()
    page = source.replace('.scd', '')
    section = page.split('.')[-1]
    folder = get_option('mandir') / 'man' + section
    custom_target(page,
      input: source,
      output: page,
      command: scdoc,
      feed: true,
      capture: true,
      install: true,
      install_dir: folder,
    )
    names = run_command('sed', '-n', '/^# NAME/,/ - /{ /^#/d; s/ - .*//; s/[,\\\\]/ /g; p; }', source,
      check: true).stdout().split()
    foreach name : names
      if name + '.' + section != page
        install_symlink(name + '.' + section, pointing_to: page, install_dir: folder)
      endif
    endforeach
  endforeach
endif
