#include "study/page.h"

#include "study/companion.h"
#include "support/fatal.h"
#include "support/output.h"

#include <unistd.h>

void page_check(const char *path)
{
    char *arguments[] = {"evlab-oracle", "draw", "--check", NULL};
    if (path && process_wait(companion_start(arguments, STDIN_FILENO, STDERR_FILENO)) != 0) {
        fatal("%s: no page can be drawn, so nothing was run", path);
    }
}

void page_write(json_t *studies, const char *path)
{
    FILE *input = tmpfile();
    FILE *page = tmpfile();
    if (!input || !page || json_dumpf(studies, input, JSON_COMPACT) != 0 || fflush(input) != 0) {
        fatal("%s: cannot write a temporary file", path);
    }
    json_decref(studies);
    rewind(input);
    char *arguments[] = {"evlab-oracle", "draw", NULL};
    if (process_wait(companion_start(arguments, fileno(input), fileno(page))) != 0) {
        fatal("%s: the page could not be drawn", path);
    }
    rewind(page);
    FILE *file = output_open(path);
    char block[BUFSIZ];
    for (size_t size = 0; (size = fread(block, 1, sizeof block, page)) > 0;) {
        fwrite(block, 1, size, file);
    }
    output_close(file, path);
    fclose(input);
    fclose(page);
}
