/* A summary's figures for people: one alone, and one over many seeds. */
#pragma once

#include "core/tally.h"
#include "scenario/model.h"
#include "support/text.h"

typedef enum {
    SHOW_COUNT,
    SHOW_DURATION,
    SHOW_SHARE,
    SHOW_RATE,
    SHOW_AMOUNT,
} Show;

/* A figure of `requests.KIND`, by its path there. */
typedef struct {
    const char *label, *path;
    Show show;
    bool is_compared; /* between cases, seed by seed */
} RequestFigure;

/* Ends with a NULL label. */
extern const RequestFigure REQUEST_FIGURES[];

/* "windows.w.requests.a.response_ns.p99" is of the kind "a", and its figure is "response_ns.p99".
 */
typedef struct {
    const Kind *kind;   /* NULL unless it is under `requests` or `tasks` */
    const char *figure; /* with no kind, the whole path */
    bool is_of_a_window;
    bool is_of_all; /* it is under `all_requests`, which `figure` then leaves out */
} FigurePath;

FigurePath figure_path_read(const Scenario *scenario, const char *path);

/* NAN if it is absent or null; but a recovery that was not seen is INFINITY. */
double figure_at(json_t *summary, const char *path);
Show figure_show(const char *path);

/* Whether a row of that figure says something about these requests. */
bool request_figure_tells(json_t *requests, const RequestFigure *figure);

/* Gives each kind of request the figures that are shown but are no part of a claim. */
void summary_add_rates(json_t *summary, const Tally *tally);

/* Adds a line for each thing that the model says it does not know, unless the list has it. */
json_t *caveats_add(json_t *lines, const Scenario *scenario);

/* How a run ended, in plain words. */
const char *status_text(Status status);

Label figure_text(double value, Show show);

typedef struct {
    size_t count; /* of the values that are not NAN */
    double least, median, most;
} Spread;

/* Reorders the values. */
Spread spread_of(double *values, size_t count);

/* "median (least to most)"; with `is_difference`, each has its sign. */
json_t *spread_text(Spread spread, Show show, bool is_difference);

/* "3/20 [3.21%, 37.9%]": how often something was seen, with Clopper and Pearson's exact 95%
 * interval for its chance. It holds however rare the thing is. */
json_t *seen_text(size_t seen, size_t runs);
