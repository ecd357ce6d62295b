project(
  'evlab',
  'c',
  version: '1.3.0',
  meson_version: '>=1.0.0',
  default_options: ['c_std=c17', 'buildtype=release', 'warning_level=3', 'b_lto=true'],
)

subdir('lab')
subdir('tools/install')

# The programs stand at the top of the build folder.
if get_option('profiled')
  assert(cc.get_id() == 'gcc', '-Dprofiled=true needs gcc')
  custom_target(
    output: 'evlab',
    command: [
      files('tools/install/profile-lab'), '@OUTPUT@', '@PRIVATE_DIR@',
      '-Dpython=' + python,
      '-Dc_args=' + ' '.join(get_option('c_args') + '-fprofile-partial-training'),
      '-Dc_link_args=' + ' '.join(get_option('c_link_args')),
      '-Dpkg_config_path=' + ','.join(get_option('pkg_config_path')),
    ],
    env: {'CC': ' '.join(cc.cmd_array())},
    depend_files: run_command(
      'find', meson.project_source_root() / 'lab', meson.project_source_root() / 'scenarios', '-type', 'f',
      check: true,
    ).stdout().strip().split('\n'),
    console: true,
    install: true,
    install_dir: get_option('bindir'),
  )
else
  executable('evlab', 'lab/cli/main.c', dependencies: lab, install: true)
endif

homes = {
  'oracle': meson.project_source_root() / 'oracle',
  'import': meson.project_source_root() / 'tools/importer',
}
foreach program, home : homes
  package = home / 'evlab_' + program
  if program == 'oracle' and get_option('mypyc')
    custom_target(
      output: 'compiled',
      command: [python, files('tools/install/compile_oracle.py'), package, '@OUTPUT@', cc.cmd_array()],
      depend_files: run_command('find', package, '-type', 'f', '!', '-name', '*.pyc', check: true).stdout().strip().split('\n'),
      console: true,
      install: true,
      install_dir: get_option('libdir') / 'evlab',
    )
    home = meson.project_build_root() / 'compiled'
  else
    install_subdir(
      package,
      install_dir: get_option('datadir') / 'evlab',
      exclude_directories: run_command(
        'find', package, '-type', 'd', '-printf', '%P/__pycache__\n',
        check: true,
      ).stdout().replace('\n/', '\n').strip('/\n').split('\n'),
    )
  endif
  configure_file(
    input: 'tools/install/evlab-' + program + '.in',
    output: 'evlab-' + program,
    configuration: {'PYTHON': python, 'PACKAGES': home},
  )
endforeach

# A prefix is often read-only, and then Python would compile the packages at every start.
meson.add_install_script(
  'sh', '-c', '"$0" -m compileall -q -s "${DESTDIR:-/}" -p / "$MESON_INSTALL_DESTDIR_PREFIX/$1"',
  python, get_option('datadir') / 'evlab',
)
