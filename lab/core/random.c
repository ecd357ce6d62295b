#include "core/random.h"
#include "support/hot.h"

#include <string.h>

static const double LN_2 = 0.6931471805599453;
static const double SQRT_2 = 1.4142135623730951;

/* The 99th percentile of the standard normal distribution. */
static const double NORMAL_P99 = 2.3263478740408408;

/* For a normal, positive x; the error is below 10^-12. */
static double natural_log(double x)
{
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    uint64_t root_bits;
    memcpy(&root_bits, &SQRT_2, sizeof root_bits);
    /* x = mantissa x 2^exponent, with the mantissa between 1/sqrt(2) and sqrt(2). */
    int64_t exponent = (int64_t)((bits + (UINT64_C(1023) << 52) - root_bits) >> 52) - 1022;
    bits -= (uint64_t)exponent << 52;
    double mantissa;
    memcpy(&mantissa, &bits, sizeof mantissa);
    /* ln m = 2 atanh(s), whose series is short because |s| < 0.172. */
    double s = (mantissa - 1) / (mantissa + 1);
    double s2 = s * s;
    double s4 = s2 * s2;
    double head = (1 + s2 * (1.0 / 3)) + s4 * (1.0 / 5 + s2 * (1.0 / 7));
    double tail = (1.0 / 9 + s2 * (1.0 / 11)) + s4 * (1.0 / 13 + s2 * (1.0 / 15));
    return (double)exponent * LN_2 + 2 * s * (head + s4 * s4 * tail);
}

/* For |x| below 700. */
static double natural_exp(double x)
{
    int64_t exponent = (int64_t)(x / LN_2);
    double rest = x - (double)exponent * LN_2;
    double sum = 1;
    for (int term = 15; term > 0; term--) {
        sum = 1 + sum * rest / term;
    }
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return sum * power;
}

double portable_power(double base, double exponent)
{
    return natural_exp(exponent * natural_log(base));
}

/* Marsaglia and Tsang's ziggurat: layers of equal area cover the density, so that 98% of the draws
 * need one multiplication and no logarithm. Layer 0 is the widest and holds the tail. */
enum {
    LAYERS = 256
};
static const double TAIL_START = 7.69711747013105;
static double layer_width[LAYERS + 1], layer_floor[LAYERS + 1];

static __attribute__((constructor)) void build_layers(void)
{
    layer_width[0] = TAIL_START + 1;
    layer_width[1] = TAIL_START;
    layer_floor[1] = natural_exp(-TAIL_START);
    double area = layer_width[0] * layer_floor[1];
    for (size_t i = 2; i < LAYERS; i++) {
        layer_floor[i] = layer_floor[i - 1] + area / layer_width[i - 1];
        layer_width[i] = -natural_log(layer_floor[i]);
    }
    layer_floor[LAYERS] = 1;
}

static APART double exponential_edge(uint64_t bits, size_t layer, double x)
{
    double other = random_open_unit(hash_mix(bits, 0));
    if (layer == 0) {
        return TAIL_START - natural_log(other);
    }
    double height = layer_floor[layer] + other * (layer_floor[layer + 1] - layer_floor[layer]);
    /* A point above the density is drawn again, here by inversion. */
    return natural_log(height) < -x ? x : -natural_log(random_open_unit(hash_mix(bits, 1)));
}

double random_exponential(uint64_t bits)
{
    size_t layer = bits % LAYERS;
    double x = random_open_unit(bits) * layer_width[layer];
    return x < layer_width[layer + 1] ? x : exponential_edge(bits, layer, x);
}

/* Marsaglia's polar method. Each round succeeds with probability pi/4. */
static double standard_normal(uint64_t bits)
{
    for (uint64_t round = 0;; round += 2) {
        double x = 2 * random_open_unit(hash_mix(bits, round)) - 1;
        double y = 2 * random_open_unit(hash_mix(bits, round + 1)) - 1;
        double square = x * x + y * y;
        if (square < 1) {
            return x * natural_exp(0.5 * natural_log(-2 * natural_log(square) / square));
        }
    }
}

APART double random_lognormal(uint64_t bits, double p99)
{
    return natural_exp(standard_normal(bits) * natural_log(p99) / NORMAL_P99);
}

static const uint64_t JAVA_MULTIPLIER = UINT64_C(0x5deece66d);
static const uint64_t JAVA_MASK = (UINT64_C(1) << 48) - 1;

uint64_t java_random_seed(int64_t seed)
{
    return ((uint64_t)seed ^ JAVA_MULTIPLIER) & JAVA_MASK;
}

static int64_t java_next_31_bits(uint64_t *state)
{
    *state = (*state * JAVA_MULTIPLIER + 11) & JAVA_MASK;
    return (int64_t)(*state >> 17);
}

int32_t java_random_next_int(uint64_t *state, int32_t bound)
{
    int64_t bits = java_next_31_bits(state);
    if ((bound & (bound - 1)) == 0) {
        return (int32_t)((bound * bits) >> 31);
    }
    /* A draw from the last, incomplete run of `bound` values would bias the result. */
    while (bits - bits % bound + (bound - 1) > INT32_MAX) {
        bits = java_next_31_bits(state);
    }
    return (int32_t)(bits % bound);
}
