#include "tests/suites.h"

#include "clock/sharing.h"
#include "support/hash.h"

START_TEST(the_heap_stays_sorted_through_removals)
{
    static Thread threads[999];
    Heap heap = {0};
    for (uint64_t i = 0; i < COUNT_OF(threads); i++) {
        heap_insert(&heap, (HeapEntry){hash_mix(0, i) % 50, i, &threads[i]});
    }
    for (size_t i = 0; i < COUNT_OF(threads); i += 3) {
        heap_remove(&heap, &threads[i]);
        ck_assert_ptr_null(heap_find(&heap, &threads[i]));
    }
    ck_assert_int_eq(heap.count, 666);
    for (Wide last = 0; heap.count > 0; heap_remove(&heap, heap_first(&heap)->thread)) {
        ck_assert(heap_key(heap_first(&heap)) >= last);
        last = heap_key(heap_first(&heap));
    }
    heap_finish(&heap);
}

END_TEST

START_TEST(threads_share_a_core_equally)
{
    /* The first has 60 of its 100 left when the second comes at 40 with 10. That one ends at
     * 40 + 2 x 10, and the first at 60 + 50. */
    Thread first = {0};
    Thread second = {0};
    Sharing sharing = {.cores = &(Cores){&(CurvePoint){1, BILLION}, 1, BILLION}};
    sharing_add(&sharing, &first, 0, 100);
    sharing_add(&sharing, &second, 40, 10);
    ck_assert_int_eq(sharing_next_done_ns(&sharing), 60);
    ck_assert_ptr_null(sharing_take_done(&sharing, 59));
    ck_assert_ptr_eq(sharing_take_done(&sharing, 60), &second);
    ck_assert_int_eq(sharing_left(&sharing, &first, 60), 50);
    ck_assert_int_eq(sharing_next_done_ns(&sharing), 110);
    heap_finish(&sharing.computing);
}

END_TEST

void add_clock_tests(TCase *tests)
{
    tcase_add_test(tests, the_heap_stays_sorted_through_removals);
    tcase_add_test(tests, threads_share_a_core_equally);
}
