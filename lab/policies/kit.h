/* All that a policy is written with. */
#pragma once

#include "core/accounts.h"
#include "core/cores.h"
#include "core/draw.h"
#include "core/family.h"
#include "core/injection.h"
#include "core/log.h"
#include "core/placement.h"
#include "core/pool.h"
#include "core/random.h"
#include "core/task.h"
#include "core/thread.h"
#include "core/timer.h"
#include "scenario/advice.h"
#include "scenario/changes.h"
#include "scenario/faults.h"
#include "scenario/reader.h"
#include "support/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
