/* Where several parts are too small, no one change helps. This grows them together. */
#include "study/why/why.h"

#include "study/figure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ROUNDS_OF_GROWING = 8
};

static const double CROWDED = 0.8;

/* Of the service, machine or resource that a change is made at, in the worst run; or NAN. */
static double busy_at(const Why *why, const Arm *arm, const Change *change, const char *section)
{
    json_t *path = json_object_get(change->offer, "near");
    size_t size = json_array_size(path);
    const char *in = json_string_value(json_array_get(path, size - 2));
    const char *name = json_string_value(json_array_get(path, size - 1));
    bool is_the_machine = size == 0 && strcmp(section, "services") == 0;
    if (change_sort(change) != CHANGE_CAPACITY ||
        !(is_the_machine || (in && name && strcmp(in, section) == 0))) {
        return NAN;
    }
    json_t *summary = arm->readings[why->worst->worst_seed]->run.summary;
    return is_the_machine
               ? figure_at(summary, "cores.busy_share")
               : figure_at(json_object_get(json_object_get(summary, section), name), "busy_share");
}

/* Where the mildest size stands of the idea that most relieves the part of the change at `first`.
 */
static size_t best_relief(Why *why, size_t first, size_t offered, const char *section)
{
    size_t best = first;
    double least = INFINITY;
    for (size_t i = first; i < offered; i++) {
        Change *change = why->changes[i];
        if (change_sort(change) == CHANGE_CAPACITY && change->size == (change->sizes > 1) &&
            strcmp(change_text(change, "place"), change_text(why->changes[first], "place")) == 0) {
            why_try(why, &change, 1, "growing: ");
            double busy =
                change->standing == STANDING_UNFIT
                    ? NAN
                    : busy_at(why, &change->faulty[why->worst - why->cases], change, section);
            if (busy < least) {
                best = i - change->size;
            }
            least = fmin(least, busy);
        }
    }
    return best;
}

/* Takes each crowded part of a section one size further. `grown` maps a place to its change. */
static bool grow_the_crowded(Why *why, const Arm *arm, json_t *grown, size_t offered,
                             const char *section)
{
    json_t *seen = json_object();
    bool has_grown = false;
    for (size_t i = 0; i < offered; i++) {
        const char *place = change_text(why->changes[i], "place");
        if (!(busy_at(why, arm, why->changes[i], section) > CROWDED) ||
            json_object_get(seen, place)) {
            continue;
        }
        json_object_set_new(seen, place, json_null());
        json_t *last = json_object_get(grown, place);
        size_t next =
            last ? (size_t)json_integer_value(last) + 1 : best_relief(why, i, offered, section);
        if (!last || (next < offered && why->changes[next]->size > 0)) {
            json_object_set_new(grown, place, json_integer((json_int_t)next));
            has_grown = true;
        }
    }
    json_decref(seen);
    return has_grown;
}

/* Takes out the change whose part is busiest in the file as it is. */
static const Change *take_most_urgent(const Why *why, json_t *left)
{
    const Change *urgent = NULL;
    double most = 0;
    const char *place;
    json_t *index;
    json_object_foreach (left, place, index) {
        const Change *part = why->changes[json_integer_value(index)];
        double busy = fmax(busy_at(why, &why->worst->faulty, part, "services"),
                           busy_at(why, &why->worst->faulty, part, "resources"));
        if (!urgent || busy > most) {
            urgent = part;
            most = busy;
        }
    }
    if (urgent) {
        json_object_del(left, change_text(urgent, "place"));
    }
    return urgent;
}

static Change *all_together(Why *why, json_t *grown)
{
    json_t *edits = json_array();
    json_t *parts = json_array();
    char *words = NULL;
    json_t *left = json_copy(grown);
    for (const Change *part; (part = take_most_urgent(why, left));) {
        json_array_extend(edits, json_object_get(part->offer, "edits"));
        json_array_append(parts, json_object_get(part->offer, "words"));
        text_append(&words, "%s%s", words ? "; and " : "", change_text(part, "words"));
    }
    json_t *offer = json_pack("{s:i, s:o, s:s, s:o, s:s, s:o}", "sort", CHANGE_CAPACITY, "gist",
                              json_sprintf("more capacity in %zu places", json_object_size(grown)),
                              "words", words, "parts", parts, "place", "several", "edits", edits);
    Change *change = why_add_change(why, offer, (size_t)(why->worst - why->cases));
    json_decref(offer);
    json_decref(left);
    free(words);
    return change;
}

/* A pool may be full only for want of cores, so services grow first. */
void why_try_growing(Why *why, size_t offered, double small_loss)
{
    json_t *grown = json_object();
    const Arm *arm = &why->worst->faulty;
    Change *best = NULL;
    for (int turn = 0; turn < MOST_ROUNDS_OF_GROWING && !(best && best->searched <= small_loss) &&
                       (grow_the_crowded(why, arm, grown, offered, "services") ||
                        grow_the_crowded(why, arm, grown, offered, "resources"));
         turn++) {
        Change *change = all_together(why, grown);
        why_try(why, &change, 1, "growing: ");
        if (change->standing == STANDING_UNFIT) {
            break;
        }
        arm = &change->faulty[why->worst - why->cases];
        if (json_object_size(grown) == 1 || (best && best->searched <= change->searched)) {
            change->searched = INFINITY;
            continue;
        }
        if (best) {
            best->searched = INFINITY;
        }
        best = change;
    }
    json_decref(grown);
}
