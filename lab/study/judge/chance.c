#include "study/judge/chance.h"

#include <math.h>
#include <stdbool.h>

double binomial_tail(size_t seen, size_t runs, double chance)
{
    double log_term = (double)runs * log1p(-chance);
    double sum = exp(log_term);
    for (size_t i = 1; i <= seen; i++) {
        log_term += log((double)(runs - i + 1) / (double)i * chance / (1 - chance));
        sum += exp(log_term);
    }
    return sum;
}

double chance_at_most(size_t seen, size_t runs)
{
    double low = 0;
    double high = 1;
    for (int round = 0; seen < runs && round < 40; round++) {
        double middle = (low + high) / 2;
        if (binomial_tail(seen, runs, middle) > 0.025) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return high;
}

/* By the finite series in Abramowitz and Stegun, 26.7.3 and 26.7.4. */
double chance_of_t_above(double t, size_t freedom)
{
    double angle = atan(t / sqrt((double)freedom));
    bool is_odd = freedom % 2;
    double term = is_odd ? cos(angle) : 1;
    double sum = 0;
    for (size_t power = is_odd; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cos(angle) * cos(angle) * (double)(power + 1) / (double)(power + 2);
    }
    return (1 - (is_odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum)) / 2;
}

void differences_add(Differences *differences, double difference)
{
    if (isnan(difference)) {
        return;
    }
    differences->least = differences->count > 0 ? fmin(differences->least, difference) : difference;
    differences->count++;
    double from_mean = difference - differences->mean;
    differences->mean += from_mean / differences->count;
    differences->squares += from_mean * (difference - differences->mean);
}

double differences_chance(Differences differences)
{
    double count = differences.count;
    if (count < 2 || differences.mean <= 0) {
        return 1;
    }
    if (differences.squares <= 0) {
        return 0;
    }
    double error = sqrt(differences.squares / (count - 1) / count);
    return chance_of_t_above(differences.mean / error, (size_t)count - 1);
}
