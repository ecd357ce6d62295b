/* The HTML page of a study, which the oracle's views draw. */
#pragma once

#include "study/axis.h"
#include "study/run.h"
#include "support/text.h"

/* What every study's page has, in the form that oracle/evlab_oracle/views/study.py reads. */
typedef struct {
    const Options *options;
    const char *path;
    json_t *document;       /* for its question */
    json_t *answer, *notes; /* lines */
    json_t *table;
    size_t label_columns;
    bool table_leads; /* it is part of the answer */
    json_t *cases;    /* from page_case */
    size_t runs, verified;
} Page;

/* Takes over its lists. */
json_t *page_of(Page page);

/* A row of the overview. If the run has a capture, the page has a report of it. */
json_t *page_case(const char *name, const char *verdict, Tone tone, const Run *run);

/* Closes the buffer, and returns the lines that are not empty. */
json_t *page_lines(TextBuffer *buffer);

json_t *page_axes(const Axis *axes, size_t count);

/* Takes over a list of those pages. Ends the process if it cannot be drawn. */
void page_write(json_t *studies, const char *path);

/* Likewise for a map's picture, in Graphviz's language. */
void page_write_dot(json_t *picture, const char *path);

/* Ends the process unless a page can be drawn. Does nothing if the path is NULL. */
void page_check(const char *path);
