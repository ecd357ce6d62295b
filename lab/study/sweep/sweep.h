/* A grid of settings times seeds, its runs, and what is said about them. */
#pragma once

#include "study/axis.h"
#include "study/figure.h"
#include "study/judge/judgement.h"
#include "study/runs.h"

#include <stdio.h>

/* What a sweep keeps of a run's summary. */
typedef struct {
    bool has_errors; /* among its requests */
    double *figures; /* one for each of the sweep's `shown` */
    char *csv_row;
} RunResult;

/* Run r has point r / seeds and seed number r % seeds. A shard is a stretch of the runs. */
typedef struct {
    const Options *options;
    const char *case_name;
    Axis *axes;
    size_t axis_count, point_count;
    Scenario **points;
    json_t *shown;   /* the summary paths in the table */
    json_t *columns; /* an object whose keys are the summary paths in the CSV */
    json_t *kinds;   /* likewise, the kinds of request */
    size_t seeds, first_run, run_count;
    Run *runs; /* both from first_run on */
    RunResult *results;
} Sweep;

/* Reads the axes and every point's scenario. Ends the process if one is bad. */
void sweep_init(Sweep *sweep, const Options *options);
void sweep_execute(Sweep *sweep);

/* Prints the table of a pass with no oracle, for someone who waits for the verified one. */
void sweep_preview(Sweep *sweep, FILE *stream);
void sweep_finish(Sweep *sweep);
size_t axis_position(const Axis *axis, size_t point);

/* The axis's value at a point as --set would take it, for the caller to free. */
char *axis_text(const Axis *axis, size_t point);

char *csv_format_row(const Sweep *sweep, const Run *run, json_t *summary);
void csv_write(const Sweep *sweep);

/* How a point's runs in this shard turned out. */
typedef struct {
    Run *runs;
    const RunResult *results;
    size_t count;
    size_t statuses[STATUS_WATCHDOG + 1];
    size_t with_errors, with_outage, faulty, stalled, valid, invalid, held, sound;
} PointResult;

PointResult sweep_point(const Sweep *sweep, size_t point);
Spread point_spread(const PointResult *point, size_t figure);
bool sweep_has_expectations(const Sweep *sweep);

/* All the points' numbers, for the caller to free: best first if anything is expected. */
size_t *sweep_ranking(const Sweep *sweep);

/* The table, as rows of text under a head. */
json_t *sweep_table(const Sweep *sweep);

void sweep_print_conclusions(const Sweep *sweep, FILE *stream);

/* Prints the conclusions, the table, and the command that captures a row. */
void sweep_print_report(const Sweep *sweep, FILE *stream);

void sweep_write_html(const Sweep *sweep);
