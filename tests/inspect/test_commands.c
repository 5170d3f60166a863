// `gradcc inspect`, as a user runs it. tests/pages has the pages and `bench`.
#include "inspect/document.h"
#include "tests/driver/fixture.h"

#include <string.h>

#define MODEL(name) (GRADCC_SOURCE_DIR "/models/" name ".py")
#define V3 "--cpu=x86-64-v3"

static json_t *document_of(Outcome outcome) {
    assert_status(outcome, 0);
    json_t *document = json_loads(outcome.out, 0, NULL);
    assert_non_null(document);
    return document;
}

static size_t count_at(const json_t *object, const char *key) {
    return json_array_size(json_object_get(object, key));
}

static void the_listing_speaks_in_the_models_terms(void **state) {
    (void)state;
    Outcome listing = GRADCC("inspect", CNN_FILE, V3);
    assert_status(listing, 0);
    const char *const *parts =
        STRINGS("mnist_cnn.py:24  x = F.relu(self.conv1(x))", "conv1 + relu", "fc1 backward + Adam",
                "conv2_forward: winograd, tile ", "[N,26,26,32] channels-last", "19.5 MFLOP",
                "fc1.weight [128,64,12,12].permute(2,3,1,0)",
                "fc1_forward would read its 4.7 MB of weights",
                "fc1_weight_grad overwrites a tensor that fc1_input_grad must");
    for (; *parts; parts++)
        assert_contains(listing.out, *parts);
}

static bool overlap(double a, double a_end, double b, double b_end) {
    return a < b_end && b < a_end;
}

static void check_memory(const json_t *memory) {
    FOR_EACH_IN (a, memory, "buffers") {
        double offset = number_at(a, "offset"), end = offset + number_at(a, "bytes");
        assert_true(end <= number_at(memory, formatted("%s_bytes", text_at(a, "memory"))));
        FOR_EACH_IN (b, memory, "buffers")
            assert_false(b_at < a_at && !strcmp(text_at(a, "memory"), text_at(b, "memory")) &&
                         overlap(number_at(a, "first"), number_at(a, "last") + 1,
                                 number_at(b, "first"), number_at(b, "last") + 1) &&
                         overlap(offset, end, number_at(b, "offset"),
                                 number_at(b, "offset") + number_at(b, "bytes")));
    }
}

// Returns the count of kernels.
static size_t check_description(const char *model, const char *option, const char *target) {
    json_t *document = document_of(GRADCC("inspect", model, option, target));
    double index = 0, flops = 0;
    FOR_EACH_IN (kernel, document, "kernels") {
        assert_int_equal(text_at(kernel, "why_not_fused") != NULL, kernel_at > 0);
        flops += number_at(kernel, "flops");
        FOR_EACH_IN (stage, kernel, "stages") {
            assert_true(number_at(stage, "index") == index++);
            assert_true(count_at(stage, "functions") && count_at(stage, "ops"));
            assert_true(number_at(stage, "flops") == 0 || count_at(stage, "lines"));
            FOR_EACH_IN (earlier, stage, "after")
                assert_true(json_number_value(earlier) < number_at(stage, "index"));
        }
    }
    assert_true(flops > 0 && flops == number_at(document, "flops"));
    if (index < 200) // it compares every pair
        check_memory(json_object_get(document, "memory"));
    size_t kernels = count_at(document, "kernels");
    json_decref(document);
    return kernels;
}

static void every_tutorial_is_described_for_both_targets(void **state) {
    (void)state;
    const char *const *models = STRINGS(CNN_FILE, MODEL("mnist_mlp"), MODEL("mnist_deep_mlp"),
                                        MODEL("fashion_linear"), MODEL("stl10_resnet50"));
    for (; *models; models++) {
        check_description(*models, "--json", V3);
        check_description(*models, "--json", "--target=cuda");
    }
    assert_true(2 * check_description(CNN_FILE, "--json", V3) <=
                check_description(CNN_FILE, "--json", "--no-fuse"));
}

static void a_kernels_source_is_what_emit_writes(void **state) {
    (void)state;
    const char *const *targets = STRINGS(V3, "--target=cuda");
    for (int i = 0; targets[i]; i++) {
        const char *folder = temp_folder();
        assert_status(GRADCC("emit", CNN_FILE, targets[i], "-o", folder), 0);
        const char *step = read_text(path_in(folder, i ? "step.cu" : "step.c"));
        Outcome stage = GRADCC("inspect", CNN_FILE, targets[i], "--kernel", "fc1_forward");
        assert_status(stage, 0);
        assert_contains(stage.out, "// ---- fc1_forward (mnist_cnn.py:29)");
        assert_contains(stage.out, "vec_relu(");
        assert_contains(step, stage.out);
    }
    Outcome kernel = GRADCC("inspect", CNN_FILE, V3, "--kernel", "1");
    assert_contains(kernel.out, "void kernel1_");
    assert_contains(kernel.out, "void conv1_forward(");
    assert_lacks(kernel.out, "fc1");
    assert_lacks(kernel.out, "\033");
    assert_contains(GRADCC("inspect", CNN_FILE, "--kernel", "fc2").out, "fc2_weight_grad(");
    Outcome unknown = GRADCC("inspect", CNN_FILE, "--kernel", "fc9");
    assert_status(unknown, 1);
    assert_contains(unknown.err, "'fc9'");
}

static void check_machine_code(const char *compiler, const char *cpu, int bits, const char *fma) {
    json_t *document = document_of(GRADCC_WITH(STRINGS(compiler), "inspect",
                                               write_model(path_in(temp_folder(), "net.py")), cpu,
                                               "--asm", "--kernel=hidden_forward", "--json"));
    const json_t *function = json_array_get(json_object_get(document, "machine_code"), 0),
                 *loop = json_object_get(function, "hot_loop");
    assert_true(number_at(loop, "vector_bits") == bits && number_at(loop, "fma") >= 8);
    assert_lacks(text_at(function, "code"), "(unknown)");
    int marked = 0;
    for (const char *at = text_at(function, "code"); (at = strstr(at, "\n>")); at++)
        marked += strncmp(at + strlen("\n>        "), fma, strlen(fma)) == 0 ||
                  strncmp(at + strlen("\n>         "), fma, strlen(fma)) == 0;
    assert_int_equal(marked, (int)number_at(loop, "fma"));
    json_decref(document);
}

static void machine_code_is_disassembled(void **state) {
    (void)state;
#ifdef __x86_64__
    check_machine_code("CC=clang", V3, 256, "vfmadd");
#endif
    check_machine_code("CC=aarch64-linux-gnu-gcc", "--cpu=aarch64", 128, "fmla");
}

static void ptx_comes_with_its_figures(void **state) {
    (void)state;
    if (RUN("sh", "-c", "command -v nvcc").status != 0)
        skip();
    json_t *document =
        document_of(GRADCC("inspect", MODEL("fashion_linear"), "--target=cuda", "--asm", "--json"));
    assert_true(count_at(document, "machine_code") >= count_at(document, "kernels"));
    FOR_EACH_IN (function, document, "machine_code") {
        assert_true(number_at(function, "registers") > 0);
        assert_non_null(json_object_get(function, "dynamic_shared_bytes"));
        assert_contains(text_at(function, "code"), "ret;");
    }
    json_decref(document);
}

static void the_ir_is_printed_after_any_pass(void **state) {
    (void)state;
    Outcome traced = GRADCC("inspect", CNN_FILE, "--ir", "trace");
    assert_contains(traced.out, "= conv ");
    assert_lacks(traced.out, "backward");
    assert_contains(GRADCC("inspect", CNN_FILE, "--ir", "differentiate").out,
                    "= conv_weight_grad ");
    Outcome unknown = GRADCC("inspect", CNN_FILE, "--ir", "fuse");
    assert_status(unknown, 1);
    assert_contains(unknown.err, "trace, layout");
}

static void a_page_replaces_only_a_page(void **state) {
    (void)state;
    const char *model = write_model(path_in(temp_folder(), "n\xff.py")), *before = read_text(model);
    const char *page = write_text(path_in(temp_folder(), "page.html"), "<!DOCTYPE html>old");
    assert_status(GRADCC("inspect", model, "--html", page), 0);
    assert_contains(read_text(page), "\"n?.py\"");
    assert_status(GRADCC("inspect", model, "--html", model), 1);
    assert_status(GRADCC("bench", model, "--html", model), 1);
    assert_string_equal(read_text(model), before);
}

static void a_large_step_is_built_in_parts(void **state) {
    (void)state;
    const char *folder = temp_folder();
    assert_status(GRADCC("emit", MODEL("stl10_resnet50"), "--pretrained=later", "-o", folder), 0);
    assert_contains(read_text(path_in(folder, "Makefile")), "step_2.c");
    const char *step = read_text(path_in(folder, "step.c")), *at = strstr(step, "#if PART == 1");
    assert_non_null(at);
    int kernels = 0;
    while (strstr(step, formatted("// ==== Kernel %d:", kernels + 1)))
        kernels++;
    for (int number = 1; number <= kernels && at; number++) // each is called, and in order
        at = strstr(at, formatted("    kernel%d_", number));
    assert_true(kernels > 100 && at);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_listing_speaks_in_the_models_terms),
        cmocka_unit_test(every_tutorial_is_described_for_both_targets),
        cmocka_unit_test(a_kernels_source_is_what_emit_writes),
        cmocka_unit_test(machine_code_is_disassembled),
        cmocka_unit_test(ptx_comes_with_its_figures),
        cmocka_unit_test(the_ir_is_printed_after_any_pass),
        cmocka_unit_test(a_page_replaces_only_a_page),
        cmocka_unit_test(a_large_step_is_built_in_parts),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
