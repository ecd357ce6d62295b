project(
  'evlab',
  'c',
  version: '1.0.0',
  meson_version: '>=1.0.0',
  default_options: ['c_std=c17', 'buildtype=release', 'warning_level=3', 'b_lto=true'],
)

subdir('lab')
subdir('tools/install')

# Both programs stand at the top of the build folder.
evlab = executable('evlab', 'lab/cli/main.c', dependencies: lab, install: true)

oracle_folder = get_option('datadir') / 'evlab'
install_subdir(
  'oracle/evlab_oracle',
  install_dir: oracle_folder,
  exclude_directories: run_command(
    'find', 'oracle/evlab_oracle', '-type', 'd', '-printf', '%P/__pycache__\n',
    check: true,
  ).stdout().replace('\n/', '\n').strip('/\n').split('\n'),
)
configure_file(
  input: 'tools/install/evlab-oracle.in',
  output: 'evlab-oracle',
  configuration: {'PYTHON': python, 'PACKAGES': meson.project_source_root() / 'oracle'},
)
