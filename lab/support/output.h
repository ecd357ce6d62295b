/* Files that are written whole or not at all, even through a power cut. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

typedef enum {
    SORT_SCENARIO,
    SORT_SETTINGS,
    SORT_CSV,
    SORT_HTML,
    SORT_XML,
    SORT_MARKDOWN,
    SORT_DOT,
} Sort;

typedef struct {
    const char *path; /* NULL if it is not asked for; "-" is standard output */
    Sort sort;
    bool is_forced; /* people edit scenarios and settings, so those are replaced only then */
} Output;

/* Ends the process if one cannot be written, or two lead to one place. Also if one would replace an
 * input, a file of a capture or a file of another sort, even through a link. Returns whether one is
 * standard output. */
bool output_check(const Output *outputs, size_t count, char *const *inputs, size_t input_count);

/* Whether it is a regular file, which can be read without waiting. */
bool output_is_a_file(const char *path);

/* Ends the process unless the folder can be written, or made. */
void output_check_folder(const char *path);

/* For a path that has been checked. One is open at a time. A file that is replaced keeps its mode;
 * a device, a pipe or a file that this process was given open, such as /dev/stdout, is added to. */
FILE *output_open(const char *path);
void output_close(FILE *file, const char *path);

/* Makes a folder and its parents. */
void output_make_folder(const char *path);

/* Returns the folder, open and locked against other evlabs until it is closed. */
int output_lock_folder(const char *path);

/* Waits until the file or folder is on the disk. Ends the process if it cannot be. */
void output_sync(int file, const char *name);
