/* M/M/1 as a bare event loop: the limit that no general simulator passes. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static double exponential(uint64_t *state, double mean)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return -mean * log(((double)(*state >> 11) + 0.5) / 0x1p53);
}

int main(int argc, char **argv)
{
    size_t count = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    double *arrived_at = calloc(count + 1, sizeof *arrived_at);
    if (!arrived_at) {
        return 1;
    }
    uint64_t state = 1;
    double next_arrival = exponential(&state, 1 / 900.0);
    double next_departure = INFINITY;
    double total_latency = 0;
    for (size_t arrived = 0, served = 0; served < count;) {
        if (next_arrival < next_departure) {
            double now = arrived_at[arrived++] = next_arrival;
            next_arrival = arrived < count ? now + exponential(&state, 1 / 900.0) : INFINITY;
            if (arrived - served == 1) {
                next_departure = now + exponential(&state, 0.001);
            }
        } else {
            double now = next_departure;
            total_latency += now - arrived_at[served++];
            next_departure = arrived > served ? now + exponential(&state, 0.001) : INFINITY;
        }
    }
    printf("%f\n", total_latency / (double)count);
    free(arrived_at);
    return 0;
}
