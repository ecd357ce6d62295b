# The system's Python comes first, because it sees the distribution's Jinja2.
pythons = get_option('python') != '' ? [get_option('python')] : ['/usr/bin/python3', 'python3']
python = ''
foreach name : pythons
  candidate = find_program(name, version: '>=3.11', required: false)
  if python == '' and candidate.found()
    python = candidate.full_path()
  endif
endforeach
if python == ''
  error('evlab-oracle needs Python 3.11 or later; name one with -Dpython=PATH')
endif

if get_option('mypyc') and run_command(python, '-c', 'import mypyc.build', check: false).returncode() != 0
  error('-Dmypyc=true needs mypy, setuptools and the headers of ' + python + ' (on Debian: mypy python3-setuptools python3-dev)')
endif

foreach program : ['evlab-oracle', 'evlab-import']
  home = get_option('datadir') / 'evlab'
  if program == 'evlab-oracle' and get_option('mypyc')
    home = get_option('libdir') / 'evlab/compiled'
  endif
  packages = run_command(
    python, '-c', 'import os, sys; print(os.path.relpath(*sys.argv[1:]))',
    get_option('prefix') / home,
    get_option('prefix') / get_option('bindir'),
    check: true,
  ).stdout().strip()
  configure_file(
    input: program + '.in',
    output: program,
    configuration: {'PYTHON': python, 'PACKAGES': packages},
    install_dir: get_option('bindir'),
    install_mode: 'rwxr-xr-x',
  )
endforeach

install_man('evlab.1', 'evlab-oracle.1')
foreach program : ['evlab', 'evlab-oracle']
  install_data(
    'completion.bash',
    install_dir: get_option('datadir') / 'bash-completion/completions',
    rename: program,
  )
endforeach
install_subdir('../../docs', install_dir: get_option('datadir') / 'doc/evlab', strip_directory: true)
