check = dependency('check', required: get_option('tests'))
if check.found()
  unit_tests = executable(
    'unit-tests',
    'main.c',
    'test_clock.c',
    'test_core.c',
    'test_evidence.c',
    'test_limits.c',
    'test_random.c',
    'test_reader.c',
    'test_scaling.c',
    # Check's macros are not pedantic C.
    c_args: cc.get_supported_arguments('-Wno-gnu-zero-variadic-macro-arguments', '-Wno-conversion') + [
      '-DKUBERNETES_TABLES="@0@"'.format(meson.project_source_root() / 'verifier-tests/kubernetes'),
      '-DLIBRARY_TABLES="@0@"'.format(meson.project_source_root() / 'verifier-tests/libraries'),
    ],
    dependencies: [lab, check],
  )
  executable('schema', 'schema.c', dependencies: lab)
  test('unit', unit_tests, timeout: 300)
  shared_module('fault-injector', 'fault_injector.c', name_prefix: '', override_options: ['b_sanitize=none'])
endif

if get_option('fuzzer')
  executable('fuzz-reader', 'fuzz_reader.c', link_args: '-fsanitize=fuzzer', dependencies: lab)
endif
