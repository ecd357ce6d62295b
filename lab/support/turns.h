/* Evlabs that would write to the same place take turns. */
#pragma once

#include <jansson.h>

/* Makes the folder, waits until no other evlab holds any of these names in it, and holds them until
 * this process ends. Takes over the list. It leaves no file behind. */
void turn_take(const char *folder, json_t *names);
