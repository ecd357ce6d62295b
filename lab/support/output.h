/* Files that are written whole or not at all, even through a power cut. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* Ends the process if the path cannot be written, or if that would replace one of the inputs, a
 * scenario or a file of a capture, also through a link. "-" is standard output. */
void output_check(const char *path, char *const *inputs, size_t input_count);

/* From now on a scenario at this path, as it is spelled, may be replaced unless it is an input.
 * There may be two such. */
void output_allow_replacing(const char *path);

/* As output_check, for each of some paths, of which any may be NULL; and no two may lead to one
 * place. Returns whether one is standard output. */
bool output_check_all(const char *const *paths, size_t count, char *const *inputs,
                      size_t input_count);

/* Whether it is a regular file, which can be read without waiting. */
bool output_is_a_file(const char *path);

/* Ends the process unless the folder can be written, or made. */
void output_check_folder(const char *path);

/* One is open at a time. A file that is replaced keeps its mode; a device, a pipe or a file that
 * this process was given open, such as /dev/stdout, is added to. */
FILE *output_open(const char *path);
void output_close(FILE *file, const char *path);

/* Makes a folder and its parents. */
void output_make_folder(const char *path);

/* Returns the folder, open and locked against other evlabs until it is closed. */
int output_lock_folder(const char *path);

/* Waits until the file or folder is on the disk. Ends the process if it cannot be. */
void output_sync(int file, const char *name);
