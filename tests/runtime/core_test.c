#include "near.h"
#include "runtime/core/context.h"
#include "runtime/core/random.h"
#include "runtime/core/tensor.h"

#include <string.h>

static void blocks_are_aligned_zeroed_and_writable(void **state) {
    (void)state;
    const size_t sizes[] = {0, 1, 65, (1 << 20) - 1, 1 << 20, 2 << 20, (5 << 20) + 3};
    for (size_t i = 0; i < 2 * sizeof sizes / sizeof *sizes; i++) {
        size_t size = sizes[i / 2]; // twice, to meet memory that has been used
        char *block = gc_block_allocate(size), seen = 0;
        assert_non_null(block);
        assert_int_equal((uintptr_t)block % 64, 0);
        for (size_t at = 0; at < size; at++)
            seen |= block[at];
        assert_int_equal(seen, 0);
        memset(block, 1, size);
        gc_block_free(block, size);
    }
}

static void a_context_too_large_is_an_error(void **state) {
    (void)state;
    GcModel model = {.name = "Vast", .state_bytes = 64, .workspace_bytes = (size_t)1 << 60};
    GcContext context;
    GcError error;
    assert_false(gc_context_create(&context, &model, 2, 0, &error));
    assert_contains(error.text, "out of memory: Vast");
    gc_context_destroy(&context, &model);
}

// A linear layer after a flatten: [2, C*HW] in files, and [HW, C, 2 padded to 4] in the state.
static void tensors_follow_their_strides_in_any_pieces(void **state) {
    (void)state;
    const GcTensor tensor = {"w", GC_PARAMETER, 8, 2, {2, 15}, 3, {2, 3, 5}, {1, 4, 12}, false};
    float values[30];
    for (int i = 0; i < 30; i++)
        values[i] = (float)i + 1;
    for (int cut = 0; cut <= 30; cut++) {
        float memory[62] = {0}, copy[30];
        gc_tensor_set(&tensor, (char *)memory, 0, cut, values);
        gc_tensor_set(&tensor, (char *)memory, cut, 30 - cut, values + cut);
        for (int at = 0; at < 60; at++) {
            int row = at % 4, element = row * 15 + at / 4 % 3 * 5 + at / 12;
            assert_near(memory[2 + at], row < 2 ? element + 1 : 0, 0);
        }
        gc_tensor_get(&tensor, (char *)memory, 0, 30 - cut, copy);
        gc_tensor_get(&tensor, (char *)memory, 30 - cut, cut, copy + 30 - cut);
        assert_memory_equal(copy, values, sizeof values);

        const GcModel model = {.tensors = &tensor, .tensor_count = 1};
        memory[2 + 3] = NAN; // padding
        assert_null(gc_find_non_finite(&model, (char *)memory));
        gc_tensor_set(&tensor, (char *)memory, cut % 30, 1, &(float){cut % 2 ? NAN : -INFINITY});
        assert_ptr_equal(gc_find_non_finite(&model, (char *)memory), &tensor);
    }
}

#define VECTOR(first, count)                                                                       \
    { "v", GC_PARAMETER, (first) * sizeof(float), 1, {count}, 1, {count}, {1}, false }

// The expected values are PyTorch 2.16's for the same calls on torch.empty(n).
static void initial_values_are_pytorchs(void **state) {
    (void)state;
    const GcTensor tensors[] = {VECTOR(0, 700), VECTOR(700, 3),  VECTOR(710, 37),
                                VECTOR(750, 2), VECTOR(760, 16), VECTOR(780, 20)};
    const GcInitStep init[] = {
        {.kind = GC_INIT_UNIFORM, .tensor = 0, .a = -1.0 / 28, .b = 1.0 / 28},
        {.kind = GC_INIT_NORMAL, .tensor = 1, .a = 1, .b = 2},
        {.kind = GC_INIT_UNIFORM, .tensor = -1, .count = 5, .b = 1},
        {.kind = GC_INIT_CONSTANT, .tensor = 5, .a = 0.25},
        {.kind = GC_INIT_NORMAL, .tensor = 2, .b = 0.5},
        {.kind = GC_INIT_NORMAL, .tensor = 3, .b = 1},
        {.kind = GC_INIT_SEED, .seed = ((uint64_t)1 << 32) + 5},
        {.kind = GC_INIT_NORMAL, .tensor = 4, .b = 1},
    };
    float v[801] = {0};
    gc_initialize(&(GcModel){.tensors = tensors, .init = init, .init_count = 8},
                  &(GcContext){.state = (char *)v, .seed = 1});
    const struct {
        int at;
        double value, bound;
    } expected[] = {
        {0, 0x1.2d80aap-6, 0},
        {1, -0x1.0244f4p-6, 0},
        {623, 0x1.59a8a6p-8, 0},
        {624, 0x1.792a26p-6, 0},
        {699, 0x1.9be462p-6, 0},
        {700, -1.50045049, 1e-6},
        {701, 1.83128381, 1e-6},
        {702, 2.47881031, 1e-6},
        {710, 0.13950709, 1e-6},
        {718, -0.34449288, 1e-6},
        {730, 0.17436150, 1e-6},
        {731, -0.24194613, 1e-6},
        {746, -0.57183766, 1e-6},
        {750, -0.86784816, 1e-6},
        {751, -0.76045954, 1e-6},
        {760, -1.21130455, 1e-6},
        {775, -1.62792981, 1e-6},
        {799, 0.25, 0},
        {747, 0, 0},
        {800, 0, 0},
    };
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++)
        assert_near(v[expected[i].at], expected[i].value, expected[i].bound);
}

static void a_shuffle_depends_on_seed_and_epoch_alone(void **state) {
    (void)state;
    int32_t order[1000] = {0}, other[1000] = {0};
    gc_shuffle(order, 1000, 1, 2);
    bool seen[1000] = {false};
    for (int i = 0; i < 1000; i++) {
        assert_in_range(order[i], 0, 999);
        assert_false(seen[order[i]]);
        seen[order[i]] = true;
    }
    const int keys[][2] = {{1, 3}, {2, 2}, {2, 1}};
    for (int i = 0; i < 3; i++) {
        gc_shuffle(other, 1000, (uint64_t)keys[i][0], keys[i][1]);
        assert_memory_not_equal(order, other, sizeof order);
    }
    gc_shuffle(other, 1000, 1, 2);
    assert_memory_equal(order, other, sizeof order);
}

static void every_order_is_equally_likely(void **state) {
    (void)state;
    int counts[3][3] = {{0}};
    for (int epoch = 0; epoch < 60000; epoch++) {
        int32_t order[3];
        gc_shuffle(order, 3, 0, epoch);
        counts[order[0]][order[1]]++;
    }
    for (int i = 0; i < 9; i++)
        if (i / 3 != i % 3)
            assert_in_range(counts[i / 3][i % 3], 9600, 10400); // over four deviations
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_aligned_zeroed_and_writable),
        cmocka_unit_test(a_context_too_large_is_an_error),
        cmocka_unit_test(tensors_follow_their_strides_in_any_pieces),
        cmocka_unit_test(initial_values_are_pytorchs),
        cmocka_unit_test(a_shuffle_depends_on_seed_and_epoch_alone),
        cmocka_unit_test(every_order_is_equally_likely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
