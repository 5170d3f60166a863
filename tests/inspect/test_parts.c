// The hot-loop finder, the check that fused and unfused agree, and the profiler's accounts.
#include "inspect/comparison.h"
#include "inspect/hot_loop.h"
#include "runtime/program/profiler.h"
#include "tests/support/support.h"

#include <math.h>
#include <unistd.h>

#define FMA                                                                                        \
    { 0, "vfmadd231ps", "ymm0, ymm1, ymmword ptr [rsi + 32]", -1 }
#define JUMP(mnemonic, target)                                                                     \
    { 0, mnemonic, "", target }
#define PLAIN(mnemonic, operands)                                                                  \
    { 0, mnemonic, operands, -1 }

static void the_hot_loop_is_the_innermost_that_multiplies_most(void **state) {
    (void)state;
    const Instruction code[] = {
        PLAIN("vmovups", "zmmword ptr [rdi], zmm0"), // 0: a loop that only clears
        JUMP("jne", 0),
        FMA, // 2: the outer loop
        FMA, // 3: the inner one
        FMA,
        FMA,
        FMA,
        PLAIN("vmovaps", "ymmword ptr [rsp + 64], ymm0"),
        PLAIN("vmovaps", "ymm2, ymmword ptr [rsp + 4*rax + 64]"),
        PLAIN("vmovaps", "ymm2, ymmword ptr [rbp + 64]"), // no frame pointer: any other memory
        PLAIN("mov", "qword ptr [rsp + 8], rax"),
        JUMP("jb", 3),
        JUMP("jb", 2),
    };
    HotLoop hot;
    assert_true(find_hot_loop(code, COUNT_OF(code), &hot));
    assert_int_equal(hot.first, 3);
    assert_int_equal(hot.last, 11);
    assert_int_equal(hot.vector_bits, 256);
    assert_int_equal(hot.multiply_adds, 4);
    assert_int_equal(hot.spills, 1);
}

static void a_jump_back_that_leads_nowhere_is_no_loop(void **state) {
    (void)state;
    const Instruction code[] = {JUMP("je", 3), FMA, PLAIN("ret", ""), FMA, JUMP("jmp", 1)};
    HotLoop hot;
    assert_false(find_hot_loop(code, COUNT_OF(code), &hot));
}

static void neon_is_read_too(void **state) {
    (void)state;
    const Instruction code[] = {PLAIN("ldr", "q1, [sp, #48]"), PLAIN("ldr", "q2, [x1, x2]"),
                                PLAIN("fmla", "v0.4s, v1.4s, v2.s[0]"), JUMP("b.ne", 0)};
    HotLoop hot;
    assert_true(find_hot_loop(code, COUNT_OF(code), &hot));
    assert_int_equal(hot.vector_bits, 128);
    assert_int_equal(hot.multiply_adds, 1);
    assert_int_equal(hot.spills, 1);
}

static void compare(Session *session, void *contenders) {
    require_agreement(session, contenders, (Contender *)contenders + 1);
}

static json_t *step_json(double loss, double weight, double moment) {
    return json_pack("{s:f, s:[f,f], s:[f,f], s:[f,f]}", "loss", loss, "parameters", 3.0, weight,
                     "buffers", 0.0, 0.0, "optimizer_state", 3.0, moment);
}

// Against a loss of 2, and changes of [3,4] to the weights and to the optimizer's state. Nudged,
// the fused program's are [3,`nudged`].
static bool agrees(OptimizerKind optimizer, double loss, double weight, double moment,
                   double nudged) {
    Program program = {.recipe.optimizer = optimizer};
    Contender both[2] = {{.step.program = &program}, {.step.program = &program}};
    both[0].start = json_pack("{s:o, s:o}", "first_step", step_json(2, 4, 4), "nudged_step",
                              step_json(2, nudged, nudged));
    both[1].start = json_pack("{s:o}", "first_step", step_json(loss, weight, moment));
    Session *session = session_create();
    bool agreed = session_try(session, compare, both);
    if (!agreed)
        assert_contains(text_string(&session->messages), "disagree");
    session_destroy(session);
    json_decref(both[0].start);
    json_decref(both[1].start);
    return agreed;
}

static void programs_that_differ_are_not_timed(void **state) {
    (void)state;
    assert_true(agrees(OPTIMIZER_SGD, 2.0001, 4.001, 4.001, 4));
    assert_false(agrees(OPTIMIZER_SGD, 2.01, 4, 4, 4));
    assert_false(agrees(OPTIMIZER_SGD, 2, 4.3, 4, 4));
    assert_true(agrees(OPTIMIZER_ADAM, 2, 4.3, 4, 4));
    assert_false(agrees(OPTIMIZER_ADAM, 2, 0, 4, 4));
    assert_false(agrees(OPTIMIZER_ADAM, 2, 4, 5, 4));
    assert_true(agrees(OPTIMIZER_SGD, 2, 4.3, 4.3, 4.1));
    assert_false(agrees(OPTIMIZER_SGD, 2, 5, 5, 4.1));
}

// Each worker does the first stage, packs for the second, and waits after it.
static void lapping_step(const GcContext *context, const GcSamples *samples,
                         GcBatchResult *results) {
    (void)samples, (void)results;
    GcProfile *profile = context->profile;
    for (int worker = 0; profile && worker < context->threads; worker++) {
        profile->lap(profile, worker, 0, GC_LAP_IDLE);
        for (int stage = 0; stage < 3; stage++) {
            for (double start = gc_seconds(); gc_seconds() == start;)
                continue;
            profile->lap(profile, worker, stage > 0, (GcLap)stage);
        }
    }
}

static json_t *printed_profile(const GcContext *context) {
    const char *path = path_in(temp_folder(), "profile");
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fflush(stdout);
    int saved = dup(STDOUT_FILENO);
    dup2(fileno(file), STDOUT_FILENO);
    gc_profile_print(context, true);
    fflush(stdout);
    dup2(saved, STDOUT_FILENO);
    close(saved);
    fclose(file);
    return json_load_file(path, 0, NULL);
}

static void each_lap_is_charged_where_it_belongs(void **state) {
    (void)state;
    const GcStageOutline stages[] = {{"a", "map", 800, 8}, {"b", "matmul", 0, 8}};
    const GcKernelOutline kernels[] = {{"first", 1}, {"second", 1}};
    GcModel model = {
        .train_batch = 4, .step = lapping_step, .outline = &(GcOutline){kernels, 2, stages, 2}};
    GcContext context = {.threads = 2};
    GcError error;
    assert_true(gc_profile_start(&context, &model, &error));
    // The cold first step is left out; then come a whole batch and half of one.
    for (int count = 4; count <= 6; count += 2)
        assert_true(gc_profiled_step(&context, &model, &(GcSamples){.count = count}, NULL, &error));
    json_t *profile = printed_profile(&context), *listed = json_object_get(profile, "kernels");
    gc_profile_stop(&context);
    assert_null(context.profile);

    const json_t *first = json_array_get(listed, 0), *second = json_array_get(listed, 1);
    const json_t *packer = json_array_get(json_object_get(second, "stages"), 0);
    assert_true(number_at(profile, "steps") == 2 && number_at(profile, "threads") == 2);
    assert_true(number_at(first, "flops") == 600);
    assert_true(number_at(first, "ms") > 0 && number_at(first, "packing_ms") == 0 &&
                number_at(first, "waiting_ms") == 0);
    assert_true(number_at(packer, "ms") > 0 &&
                number_at(packer, "ms") == number_at(packer, "packing_ms"));
    double parts = number_at(packer, "ms") + number_at(second, "waiting_ms");
    assert_true(number_at(second, "waiting_ms") > 0 &&
                fabs(parts / number_at(second, "ms") - 1) < 1e-5);
    json_decref(profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_hot_loop_is_the_innermost_that_multiplies_most),
        cmocka_unit_test(a_jump_back_that_leads_nowhere_is_no_loop),
        cmocka_unit_test(neon_is_read_too),
        cmocka_unit_test(programs_that_differ_are_not_timed),
        cmocka_unit_test(each_lap_is_charged_where_it_belongs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
