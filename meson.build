project(
  'evlab',
  'c',
  version: '1.2.0',
  meson_version: '>=1.0.0',
  default_options: ['c_std=c17', 'buildtype=release', 'warning_level=3', 'b_lto=true'],
)

subdir('lab')
subdir('tools/install')

# The programs stand at the top of the build folder.
evlab = executable('evlab', 'lab/cli/main.c', dependencies: lab, install: true)

foreach program, home : {'oracle': 'oracle', 'import': 'tools/importer'}
  package = home / 'evlab_' + program
  install_subdir(
    package,
    install_dir: get_option('datadir') / 'evlab',
    exclude_directories: run_command(
      'find', package, '-type', 'd', '-printf', '%P/__pycache__\n',
      check: true,
    ).stdout().replace('\n/', '\n').strip('/\n').split('\n'),
  )
  configure_file(
    input: 'tools/install/evlab-' + program + '.in',
    output: 'evlab-' + program,
    configuration: {'PYTHON': python, 'PACKAGES': meson.project_source_root() / home},
  )
endforeach

# A prefix is often read-only, and then Python would compile the packages at every start.
meson.add_install_script(
  'sh', '-c', '"$0" -m compileall -q -s "${DESTDIR:-/}" -p / "$MESON_INSTALL_DESTDIR_PREFIX/$1"',
  python, get_option('datadir') / 'evlab',
)
