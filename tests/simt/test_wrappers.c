// Checks what probes.cu prints in the simulator against rules that are stated another way than the
// simulator states them. The tensor cores' layouts are the shapes and strides of MMA_Traits and
// Copy_Traits in NVIDIA's CuTe (CUTLASS 4.3.5).
#include "tests/support/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WARP = 32, WORDS = 1024 };

typedef struct {
    uint32_t at[WORDS];
} Words;

static const char *printed;
static Words input;

static Words probe(const char *name) {
    const char *line = strstr(printed, formatted("\n%s ", name));
    assert_non_null(line);
    Words words = {0};
    char *next = strchr(line, ' ');
    for (int i = 0; i < WORDS && *next == ' '; i++)
        words.at[i] = (uint32_t)strtoul(next, &next, 16);
    return words;
}

static double value_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static int run_probes(void **state) {
    (void)state;
    Outcome outcome = RUN(PROBES);
    assert_status(outcome, 0);
    printed = formatted("\n%s", outcome.out);
    input = probe("input");
    return 0;
}

static void order_changes_nothing(void **state) {
    (void)state;
    Outcome reversed = run_program((Invocation){
        .arguments = STRINGS(PROBES), .environment = STRINGS("GRADCC_SIM_ORDER=reverse")});
    assert_status(reversed, 0);
    assert_string_equal(reversed.out, printed + 1);
}

static void threads_exchange_values(void **state) {
    (void)state;
    Words indices = probe("indices"), barrier = probe("block_barrier"), any = probe("block_any");
    Words lanes = probe("warp_barrier"), ballot = probe("warp_ballot"), shuffle = probe("shuffle");
    for (unsigned i = 0; i < 768; i++)
        assert_int_equal(indices.at[i], i / 384 << 20 | i / 128 % 3 << 16 | i / 64 % 2 << 12 |
                                            i / WARP % 2 << 8 | i % WARP);
    for (int i = 0; i < WORDS; i++)
        assert_int_equal(barrier.at[i], input.at[WORDS - 1 - i]);
    for (size_t i = 0; i < 64; i++) {
        size_t lane = i % WARP, first = i - lane;
        assert_int_equal(any.at[i], 1);
        assert_int_equal(lanes.at[i], input.at[i ^ 31]);
        assert_int_equal(ballot.at[first + 3] >> lane & 1, input.at[i] & 1);
        assert_int_equal(shuffle.at[2 * i], input.at[first + lane * 7 % WARP]);
        assert_int_equal(shuffle.at[2 * i + 1], input.at[i ^ 21]);
    }
}

static void one_block_is_last(void **state) {
    (void)state;
    uint32_t sum = 0;
    for (int block = 0; block < 500; block++)
        sum += 2 * input.at[block];
    assert_int_equal(probe("is_last_block").at[0], sum);
    assert_int_equal(probe("is_last_block").at[1], 2);
}

static void copies_end_in_zeros(void **state) {
    (void)state;
    for (int each = 1; each <= 4; each *= 2) {
        Words copied = probe(formatted("copy_async_%d", 4 * each));
        for (int i = 0; i < 2 * WARP * each; i++) {
            bool is_valid = i >= WARP * each || i % each < i / each % (each + 1);
            assert_int_equal(copied.at[i], is_valid ? input.at[i] : 0);
        }
    }
}

// Maps lane + 32 * value to an offset. The first axis varies fastest.
typedef struct {
    int shape[5], stride[5];
} Layout;

static int offset_of(Layout layout, int lane, int value) {
    int index = lane + WARP * value, offset = 0;
    for (int axis = 0; axis < 5 && layout.shape[axis]; axis++) {
        offset += index % layout.shape[axis] * layout.stride[axis];
        index /= layout.shape[axis];
    }
    return offset;
}

static uint32_t half(const uint32_t *words, int index) {
    return words[index / 2] >> index % 2 * 16 & 0xFFFF;
}

static void matrix_loads_have_cutes_layouts(void **state) {
    (void)state;
    // From a bit of a lane's result to a bit of the rows, of which lane l gives the l-th 128.
    const Layout plain = {{32, 32, 4}, {32, 1, 1024}};
    const Layout transposed = {{4, 8, 16, 2, 4}, {256, 16, 1, 128, 1024}};
    for (int kind = 0; kind < 6; kind++) {
        int count = 1 << kind / 2;
        Words out = probe(formatted("load_matrices_%s%d", kind % 2 ? "transposed_" : "", count));
        for (int lane = 0; lane < WARP; lane++) {
            for (int value = 0; value < 2 * count; value++) {
                int bit = offset_of(kind % 2 ? transposed : plain, lane, 16 * value);
                int row = bit / 128 * 5 % WARP;
                assert_int_equal(half(out.at, 2 * lane * count + value),
                                 half(input.at, 8 * row + bit % 128 / 16));
            }
        }
    }
}

// A is indexed m + 16 * k, B n + 8 * k and C m + 16 * n.
static void check_mma(const char *name, int depth, Layout a_layout, Layout b_layout) {
    const Layout c_layout = {{4, 8, 2, 2}, {32, 1, 16, 8}};
    double a[16 * 16] = {0}, b[8 * 16] = {0};
    for (int lane = 0; lane < WARP; lane++) {
        const uint32_t *words = &input.at[10 * lane];
        for (int value = 0; value < depth / 2 + depth / 4; value++) {
            double x = value_of(depth == 8 ? words[value] >> 13 << 13 : half(words, value) << 16);
            if (value < depth / 2)
                a[offset_of(a_layout, lane, value)] = x;
            else
                b[offset_of(b_layout, lane, value - depth / 2)] = x;
        }
    }
    Words out = probe(name);
    for (int lane = 0; lane < WARP; lane++) {
        for (int value = 0; value < 4; value++) {
            int at = offset_of(c_layout, lane, value), m = at % 16, n = at / 16;
            double exact = value_of(input.at[10 * lane + 6 + value]);
            for (int k = 0; k < depth; k++)
                exact += a[m + 16 * k] * b[n + 8 * k];
            float found = (float)value_of(out.at[4 * lane + value]);
            assert_true(fabsf(found) <= fabs(exact));
            assert_true(fabs(exact) < nextafterf(fabsf(found), INFINITY));
            assert_true(found * exact > 0);
        }
    }
}

static void products_have_cutes_layouts_and_are_cut_off(void **state) {
    (void)state;
    check_mma("mma_tf32", 8, (Layout){{4, 8, 2, 2}, {16, 1, 8, 64}},
              (Layout){{4, 8, 2}, {8, 1, 32}});
    check_mma("mma_bf16", 16, (Layout){{4, 8, 2, 2, 2}, {32, 1, 16, 8, 128}},
              (Layout){{4, 8, 2, 2}, {16, 1, 8, 64}});
}

static void check_rounding(const char *name, int fraction_bits, double (*to_integer)(double)) {
    Words out = probe(name);
    for (int i = 0; i < WORDS; i++) {
        double x = value_of(input.at[i]), found = value_of(out.at[i]);
        if (isfinite(x) && x != 0) {
            double unit = ldexp(1, (ilogb(x) < -126 ? -126 : ilogb(x)) - fraction_bits);
            x = to_integer(x / unit) * unit;
            x = fabs(x) < 0x1p128 ? x : copysign(INFINITY, x);
        }
        assert_true(isnan(x) ? isnan(found) : found == x && !signbit(found) == !signbit(x));
    }
}

static void conversions_round_as_the_isa_says(void **state) {
    (void)state;
    check_rounding("to_tf32", 10, round);
    check_rounding("pack_bf16", 7, nearbyint);
}

static void aarch64_gives_the_same(void **state) {
    (void)state;
    const char *find_tools = "command -v clang && command -v aarch64-linux-gnu-gcc && "
                             "command -v qemu-aarch64";
    if (RUN("sh", "-c", find_tools).status != 0)
        skip();
    const char *script = "cuda=$0/templates/cuda && cc='clang --target=aarch64-linux-gnu -O1' && "
                         "$cc -std=c++17 -nostdinc++ -fno-exceptions -I\"$cuda\" -I\"$cuda/sim\" "
                         "-c -x c++ \"$0/tests/simt/probes.cu\" && "
                         "$cc -static probes.o \"$cuda\"/sim/*.c && qemu-aarch64 a.out";
    Outcome outcome = run_program((Invocation){
        .arguments = STRINGS("sh", "-c", script, GRADCC_SOURCE_DIR), .folder = temp_folder()});
    assert_status(outcome, 0);
    assert_string_equal(outcome.out, printed + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(order_changes_nothing),
        cmocka_unit_test(threads_exchange_values),
        cmocka_unit_test(one_block_is_last),
        cmocka_unit_test(copies_end_in_zeros),
        cmocka_unit_test(matrix_loads_have_cutes_layouts),
        cmocka_unit_test(products_have_cutes_layouts_and_are_cut_off),
        cmocka_unit_test(conversions_round_as_the_isa_says),
        cmocka_unit_test(aarch64_gives_the_same),
    };
    return cmocka_run_group_tests(tests, run_probes, NULL);
}
