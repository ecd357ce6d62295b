#include "core/popularity.h"

#include "core/random.h"

/* A band is this many times narrower than its first key is high. So 10^8 keys need 1,000 bands. */
enum {
    NARROWNESS = 64
};

static int64_t band_width(int64_t first, int64_t keys)
{
    return smaller(1 + first / NARROWNESS, keys - first + 1);
}

Popularity popularity_create(Arena *arena, int64_t keys, double skew)
{
    Popularity popularity = {keys, skew};
    for (int64_t first = 1; first <= keys; first += band_width(first, keys)) {
        popularity.band_count++;
    }
    Band *bands = arena_allocate(arena, popularity.band_count, sizeof *bands);
    double ceiling = 0;
    Band *band = bands;
    for (int64_t first = 1; first <= keys; first += band++->count) {
        int64_t count = band_width(first, keys);
        ceiling += (double)count * portable_power((double)first, -skew);
        *band = (Band){first, count, ceiling,
                       portable_power((double)(first + count - 1) / (double)first, -skew),
                       portable_power((double)first + (double)(count - 1) / 2, -skew)};
        popularity.total_weight += (double)count * band->chance;
    }
    for (size_t i = 0; i < popularity.band_count; i++) {
        bands[i].chance /= popularity.total_weight;
    }
    popularity.bands = bands;
    return popularity;
}

static const Band *draw_band(const Popularity *popularity, uint64_t bits)
{
    const Band *band = popularity->bands;
    size_t count = popularity->band_count;
    double at = random_open_unit(bits) * band[count - 1].ceiling_so_far;
    for (; count > 1; count -= count / 2) {
        band += band[count / 2 - 1].ceiling_so_far < at ? count / 2 : 0;
    }
    return band;
}

/* Rejection sampling, which is exact. Nearly every draw is accepted with no power worked out. */
int64_t popularity_draw(const Popularity *popularity, uint64_t bits)
{
    if (popularity->skew == 0) {
        return random_between(bits, 1, popularity->keys);
    }
    for (;; bits = hash_mix(bits, 2)) {
        const Band *band = draw_band(popularity, bits);
        int64_t key = band->first + random_between(hash_mix(bits, 0), 0, band->count - 1);
        double height = random_open_unit(hash_mix(bits, 1));
        if (height < band->least ||
            height < portable_power((double)key / (double)band->first, -popularity->skew)) {
            return key;
        }
    }
}

double popularity_chance(const Popularity *popularity, int64_t key)
{
    return portable_power((double)key, -popularity->skew) / popularity->total_weight;
}
