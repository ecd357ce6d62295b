/* What a capture says of the machine. Never a host or user name, a path or a variable. */
#pragma once

#include "clock/kernel.h"

#include <jansson.h>

json_t *environment_describe(void);
json_t *environment_kernel_account(const KernelAccount *kernel);
