/* Whether what was seen over the seeds could be chance. */
#pragma once

#include <stddef.h>

/* The chance of at most `seen` in `runs`. */
double binomial_tail(size_t seen, size_t runs, double chance);

/* The upper end of the exact 95% interval of something's chance. */
double chance_at_most(size_t seen, size_t runs);

/* The chance that Student's t, with so many degrees of freedom, is above that value. */
double chance_of_t_above(double t, size_t freedom);

/* Differences between two runs, one for each seed. A zeroed one is empty. */
typedef struct {
    double count, mean, squares, least;
} Differences;

/* A NAN is left out. */
void differences_add(Differences *differences, double difference);

/* The chance of so high a mean if there were no real rise: a paired t-test, on one side. */
double differences_chance(Differences differences);
