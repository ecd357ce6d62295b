#include "tests/suites.h"

#include "core/arrivals.h"
#include "core/random.h"
#include "study/figure.h"
#include "study/judge/chance.h"

#include <math.h>

START_TEST(exponential_draws_fill_equal_bins_evenly_and_have_their_tail)
{
    enum {
        DRAWS = 2000000,
        BINS = 1000
    };
    static int counts[BINS];
    double beyond_nine = 0;
    for (uint64_t i = 0; i < DRAWS; i++) {
        double drawn = random_exponential(hash_mix(7, i));
        counts[(int)(exp(-drawn) * BINS)]++;
        beyond_nine += drawn > 9;
    }
    double chi_square = 0;
    for (size_t bin = 0; bin < BINS; bin++) {
        chi_square += pow(counts[bin] - (double)DRAWS / BINS, 2) * BINS / DRAWS;
    }
    /* Four standard errors. */
    ck_assert_double_eq_tol(chi_square, BINS, 4 * sqrt(2.0 * BINS));
    ck_assert_double_eq_tol(beyond_nine, DRAWS * exp(-9), 4 * sqrt(DRAWS * exp(-9)));
}

END_TEST

START_TEST(a_lognormal_has_its_median_and_99th_percentile)
{
    const int draws = 200000;
    double below_median = 0;
    double below_p99 = 0;
    for (int i = 0; i < draws; i++) {
        double drawn = random_lognormal(hash_mix(1, (uint64_t)i), 20);
        below_median += drawn < 1;
        below_p99 += drawn < 20;
    }
    /* Four standard errors. */
    ck_assert_double_eq_tol(below_median / draws, 0.5, 0.0045);
    ck_assert_double_eq_tol(below_p99 / draws, 0.99, 0.0009);
}

END_TEST

START_TEST(a_uniform_draw_reaches_both_bounds)
{
    ck_assert_int_eq(random_between(0, 3, 9), 3);
    ck_assert_int_eq(random_between(UINT64_MAX, 3, 9), 9);
    ck_assert_int_eq(random_between(UINT64_MAX, 0, LARGEST), LARGEST);
}

END_TEST

START_TEST(even_arrivals_round_up_pause_and_restart_at_a_boundary)
{
    const RatePhase phases[] = {
        {0, 3 * BILLION}, {BILLION, 0}, {5 * BILLION, BILLION}, {7 * BILLION, 0}, {ENDLESS, 0}};
    const int64_t expected[] = {0, 333333334, 666666667, 5 * BILLION, 6 * BILLION, ENDLESS};
    Arrivals arrivals;
    arrivals_init(&arrivals, phases, 0);
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        ck_assert_int_eq(arrivals_next_even(&arrivals), expected[i]);
    }
}

END_TEST

START_TEST(the_interval_covers_any_chance_at_least_95_times_in_100)
{
    const size_t runs = (size_t[]){2, 20, 200}[_i];
    for (int thousandths = 1; thousandths < 1000; thousandths += 6) {
        double chance = thousandths / 1000.0;
        double covered = 0;
        for (size_t seen = 0; seen <= runs; seen++) {
            double k = (double)seen;
            double n = (double)runs;
            double odds = exp(lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) + k * log(chance) +
                              (n - k) * log1p(-chance));
            bool covers = odds > 1e-9 && 1 - chance_at_most(runs - seen, runs) <= chance &&
                          chance <= chance_at_most(seen, runs);
            covered += covers ? odds : 0;
        }
        ck_assert_double_ge(covered, 0.95);
    }
}
END_TEST

void add_random_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_interval_covers_any_chance_at_least_95_times_in_100, 0, 3);
    tcase_add_test(tests, exponential_draws_fill_equal_bins_evenly_and_have_their_tail);
    tcase_add_test(tests, a_lognormal_has_its_median_and_99th_percentile);
    tcase_add_test(tests, a_uniform_draw_reaches_both_bounds);
    tcase_add_test(tests, even_arrivals_round_up_pause_and_restart_at_a_boundary);
}
