#include "tests/suites.h"

#include "core/statistics.h"
#include "evidence/event_writer.h"
#include "evidence/header.h"
#include "support/hash.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

START_TEST(numbers_are_written_as_printf_would)
{
    for (int64_t power = 1;; power *= 10) {
        for (int64_t number = power - 1; number <= power + 1; number++) {
            char written[LONGEST_EVENT];
            char expected[100];
            EventRecord record = {&(EventType){NAME("completed")}, .t = number, .task = 7,
                                  .thread = ENDLESS};
            *event_format(written, &record) = '\0';
            sprintf(expected, "{\"seq\":0,\"t\":%" PRId64 ",\"ev\":\"completed\",\"task\":7}\n",
                    number);
            ck_assert_str_eq(written, expected);
        }
        if (power > INT64_MAX / 10) {
            break;
        }
    }
}

END_TEST

START_TEST(percentiles_are_by_nearest_rank)
{
    Samples samples = {0};
    for (int64_t i = 0; i < 201; i++) {
        samples_add(&samples, i * 37 % 201); /* 0 to 200, shuffled */
    }
    Statistics statistics = statistics_of(&samples);
    ck_assert_int_eq(statistics.p50, 100); /* rank 101 */
    ck_assert_int_eq(statistics.p95, 190); /* rank 191 */
    ck_assert_int_eq(statistics.p99, 198); /* rank 199 */
    ck_assert_int_eq(statistics.max, 200);
    ck_assert_int_eq(statistics.mean, 100);
    free(samples.values);
}

END_TEST

static int compare_values(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

START_TEST(percentiles_are_those_of_a_sorted_list)
{
    static int64_t sorted[3000];
    for (uint64_t seed = 0; seed < 300; seed++) {
        size_t count = 1 + hash_mix(seed, 0) % COUNT_OF(sorted);
        Samples samples = {0};
        for (size_t i = 0; i < count; i++) {
            /* From many zeros and ties to values of every size. */
            uint64_t shift = 63 - seed % 62 + hash_mix(seed, count + i) % (1 + seed % 62);
            sorted[i] = (int64_t)(hash_mix(seed, i) >> shift);
            samples_add(&samples, sorted[i]);
        }
        qsort(sorted, count, sizeof *sorted, compare_values);
        Statistics statistics = statistics_of(&samples);
        ck_assert_int_eq(statistics.p50, sorted[(count + 1) / 2 - 1]);
        ck_assert_int_eq(statistics.p95, sorted[count - count / 20 - 1]);
        ck_assert_int_eq(statistics.p99, sorted[count - count / 100 - 1]);
        ck_assert_int_eq(statistics.p999, sorted[count - count / 1000 - 1]);
        free(samples.values);
    }
}

END_TEST

START_TEST(a_mean_of_the_largest_times_does_not_overflow)
{
    Samples samples = {0};
    for (int i = 0; i < 10; i++) {
        samples_add(&samples, LARGEST);
    }
    ck_assert_int_eq(statistics_of(&samples).mean, LARGEST);
    free(samples.values);
}

END_TEST

static RunIdentity identify(const char *text, int64_t seed, char **header)
{
    Problem problem;
    Scenario *scenario = scenario_from(text, "default", &problem);
    RunIdentity identity = {scenario, "default", seed};
    identity_name_run(&identity);
    *header = identity_header(&identity);
    scenario_destroy(scenario);
    return identity;
}

START_TEST(a_run_is_named_by_its_model_and_seed_alone)
{
    char *headers[3];
    const char *plain = "'tasks': {'a': [{'fail': 0.1}]}, 'load': []";
    RunIdentity first = identify(plain, 1, &headers[0]);
    RunIdentity annotated = identify(
        "'load': [], 'about': 'x', 'expect': {}, 'tasks': {'a': [{'about': 'y', 'fail': 1e-1}]}", 1,
        &headers[1]);
    RunIdentity reseeded = identify(plain, 2, &headers[2]);
    ck_assert_str_eq(first.run, annotated.run);
    ck_assert_str_ne(first.run, reseeded.run);
    ck_assert_int_eq(first.run[14], '5');
    ck_assert_ptr_nonnull(strstr(headers[0], "{\"fail\":0.1}"));
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        free(headers[i]);
    }
}

END_TEST

void add_evidence_tests(TCase *tests)
{
    tcase_add_test(tests, numbers_are_written_as_printf_would);
    tcase_add_test(tests, percentiles_are_by_nearest_rank);
    tcase_add_test(tests, percentiles_are_those_of_a_sorted_list);
    tcase_add_test(tests, a_mean_of_the_largest_times_does_not_overflow);
    tcase_add_test(tests, a_run_is_named_by_its_model_and_seed_alone);
}
