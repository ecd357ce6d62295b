/* Hints for the engine's inner loop. Together they save a tenth of a run. */
#pragma once

/* Nearly every request passes this function, through a pointer. All that it calls is inlined. */
#define HOT __attribute__((flatten))

/* Not inlined even there, since its copies would only lengthen the build. */
#define APART __attribute__((noinline))
