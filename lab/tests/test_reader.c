#include "tests/suites.h"

#include <string.h>

static const struct {
    const char *text;
    int64_t ns;
} DURATIONS[] = {
    {"5ns", 5},
    {"10us", 10000},
    {"60ms", 60000000},
    {"1.5s", 1500000000},
    {"2min", 120000000000},
    {"1h", 3600000000000},
    {"0s", 0},
    {"0.000000001s", 1},
    {"forever", ENDLESS},
    {"4611686018427387903ns", LARGEST},
};

START_TEST(durations_are_exact)
{
    int64_t ns = -1;
    ck_assert_ptr_null(duration_parse(DURATIONS[_i].text, &ns));
    ck_assert_int_eq(ns, DURATIONS[_i].ns);
}

END_TEST

static const char *const BAD_DURATIONS[] = {
    "",
    "5",
    "ms",
    "5 ms",
    "-1s",
    "1.s",
    ".5s",
    "1e3s",
    "0.5ns",
    "1,5s",
    "5m",
    "4611686018427387904ns",
    "99999999999999999999999999999999999999999h",
};

START_TEST(bad_durations_are_refused)
{
    int64_t ns = 0;
    ck_assert_ptr_nonnull(duration_parse(BAD_DURATIONS[_i], &ns));
}

END_TEST

#define LOAD "'load': [{'task': 'a', 'count': 1}]"
#define STEPS(steps) "'tasks': {'a': [" steps "]}, " LOAD

static const struct {
    const char *scenario, *message;
} REFUSALS[] = {
    {STEPS("{'slep': '1s'}"), "tasks.a[0]: unknown step \"slep\" (did you mean \"sleep\"?)"},
    {STEPS("{'sleep': 5}"), "tasks.a[0].sleep: expected a duration"},
    {STEPS("{'sleep': '1s', 'fail': 1}"), "are two steps"},
    {STEPS("{'try': [{'fork': 'b'}]}"), "tasks.a[0].try[0].fork: no task \"b\""},
    {STEPS("{'cancel': 'g'}"), "tasks.a[0].cancel: this task forks nothing as \"g\""},
    {"'resources': {'lines': {'type': 'executor', 'threads': 1}}, " STEPS(
         "{'fork': 'a', 'on': 'line'}"),
     "tasks.a[0].on: no resource \"line\" (did you mean \"lines\"?)"},
    {"'seed': 1, 'seed': 2, " STEPS(""), "line 1, column 31: duplicate object key"},
    {"'params': {'p': ['$p']}, " STEPS("{'try': '$p'}"), "a parameter refers to itself"},
    {"'expect': {'tasks.a.complete': 1}, " STEPS(""), "did you mean \"completed\""},
};

START_TEST(a_refusal_names_the_place_and_the_cause)
{
    Problem problem;
    ck_assert_ptr_null(scenario_from(REFUSALS[_i].scenario, "default", &problem));
    ck_assert_msg(strstr(problem.message, REFUSALS[_i].message), "%s", problem.message);
}

END_TEST

START_TEST(a_call_becomes_a_fork_and_a_join)
{
    Problem problem;
    Scenario *scenario = scenario_from(STEPS("{'call': 'a', 'timeout': '1s'}, {'sleep': '1s'}"),
                                       "default", &problem);
    const Step *step = scenario->kinds[0]->steps;
    ck_assert_str_eq(step->type->keys[0].name, "call");
    ck_assert_str_eq(step->next->type->keys[0].name, "join");
    ck_assert_int_eq(step->next->timeout.low, BILLION);
    ck_assert_str_eq(step->next->path, "tasks.a[0]");
    ck_assert_str_eq(step->next->next->type->keys[0].name, "sleep");
    scenario_destroy(scenario);
}

END_TEST

START_TEST(a_case_overrides_parameters_and_adds_expectations)
{
    Problem problem;
    Scenario *scenario = scenario_from(
        "'params': {'n': 1, 'size': '$n'}, 'cores': '$size', 'expect': {'events': 1, 'seed': 1}, "
        "'cases': {'big': {'set': {'n': 8}, 'expect': {'events': 2}}}, " STEPS(""),
        "big", &problem);
    json_t *expect = json_object_get(scenario->json, "expect");
    ck_assert_int_eq(scenario->cores.size, 8 * BILLION);
    ck_assert_int_eq(json_integer_value(json_object_get(expect, "events")), 2);
    ck_assert_int_eq(json_object_size(expect), 2);
    scenario_destroy(scenario);
}

END_TEST

void add_reader_tests(TCase *tests)
{
    tcase_add_loop_test(tests, durations_are_exact, 0, COUNT_OF(DURATIONS));
    tcase_add_loop_test(tests, bad_durations_are_refused, 0, COUNT_OF(BAD_DURATIONS));
    tcase_add_loop_test(tests, a_refusal_names_the_place_and_the_cause, 0, COUNT_OF(REFUSALS));
    tcase_add_test(tests, a_call_becomes_a_fork_and_a_join);
    tcase_add_test(tests, a_case_overrides_parameters_and_adds_expectations);
}
