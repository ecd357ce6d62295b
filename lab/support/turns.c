/* A name is held as a lock on one byte of the folder. A folder can only have shared locks, so they
 * are looked for and taken under the folder's own lock. */
#include "support/turns.h"

#include "support/hash.h"
#include "support/output.h"
#include "support/text.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    PAUSE_US = 50000
};

static struct flock lock_of(json_t *name, short type)
{
    return (struct flock){
        .l_type = type, .l_start = (off_t)(hash_text(json_string_value(name)) >> 2), .l_len = 1};
}

static const char *first_held(int folder, json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        struct flock other = lock_of(json_array_get(names, i), F_WRLCK);
        if (fcntl(folder, F_OFD_GETLK, &other) == 0 && other.l_type != F_UNLCK) {
            return json_string_value(json_array_get(names, i));
        }
    }
    return NULL;
}

void turn_take(const char *folder, json_t *names)
{
    output_make_folder(folder);
    int kept_open = output_lock_folder(folder);
    const char *held = first_held(kept_open, names);
    if (held) {
        text_complain("waiting for another evlab, which uses %s/%s; another --out spares that",
                      folder, held);
    }
    while (first_held(kept_open, names)) {
        flock(kept_open, LOCK_UN);
        usleep(PAUSE_US);
        flock(kept_open, LOCK_EX);
    }
    for (size_t i = 0; i < json_array_size(names); i++) {
        struct flock own = lock_of(json_array_get(names, i), F_RDLCK);
        fcntl(kept_open, F_OFD_SETLK, &own);
    }
    flock(kept_open, LOCK_UN);
    json_decref(names);
}
