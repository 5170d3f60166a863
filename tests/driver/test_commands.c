// The command line, `check` and `summary`: all that needs no C compiler.
#include "tests/driver/fixture.h"

#include <jansson.h>
#include <string.h>

static void help_and_version_go_to_standard_output(void **state) {
    (void)state;
    Outcome help = GRADCC("build", "--help");
    assert_status(help, 0);
    assert_contains(help.out, "gradcc data fetch");
    assert_string_equal(GRADCC("-h").out, help.out);
    assert_string_equal(GRADCC("--version").out, "gradcc " GRADCC_VERSION "\n");
}

static void wrong_usage_exits_2_and_names_the_cause(void **state) {
    (void)state;
    const struct {
        const char *const *arguments;
        const char *cause;
    } cases[] = {
#define CASE(cause, ...) {STRINGS(GRADCC_PROGRAM, __VA_ARGS__), cause}
        {STRINGS(GRADCC_PROGRAM), "no command"},
        CASE("no command 'compile'", "compile", CNN_FILE),
        CASE("no command 'data'", "data"),
        CASE("no command 'data mix'", "data", "mix", "MNIST"),
        CASE("needs a model file", "check"),
        CASE("unexpected 'other.py'", "check", CNN_FILE, "other.py"),
        CASE("unknown option '--fast'", "check", CNN_FILE, "--fast"),
        CASE("go after '--'", "run", CNN_FILE, "--epochs", "1"),
        CASE("only run", "check", CNN_FILE, "--", "train"),
        CASE("check does not take --json", "check", CNN_FILE, "--json"),
        CASE("run does not take -o", "run", CNN_FILE, "-o", "train"),
        CASE("build needs -o", "build", CNN_FILE),
        CASE("emit needs -o", "emit", CNN_FILE),
        CASE("--model needs a value", "check", CNN_FILE, "--model"),
        CASE("--model needs a value", "check", CNN_FILE, "--model", "--static"),
        CASE("--static takes no value", "check", CNN_FILE, "--static=no"),
        CASE("given twice", "check", CNN_FILE, "--cpu=native", "--cpu=aarch64"),
        CASE("NAME=EXPR", "check", CNN_FILE, "--set", "epochs"),
        CASE("x86-64-v3", "check", CNN_FILE, "--cpu", "z80"),
        CASE("choices are cpu, cuda, cuda-sim", "check", CNN_FILE, "--target", "gpu"),
        CASE("choices are fp32, tf32, bf16", "check", CNN_FILE, "--precision", "fp16"),
        CASE("--arch needs --target cuda", "check", CNN_FILE, "--arch", "sm_90"),
        CASE("--arch needs", "check", CNN_FILE, "--target=cuda-sim", "--arch=sm_90"),
        CASE("sm_75 is too old", "check", CNN_FILE, "--target=cuda", "--arch=sm_75"),
        CASE("not 'native'", "check", CNN_FILE, "--target=cuda", "--arch=native"),
        CASE("not 'sm_90a'", "check", CNN_FILE, "--target=cuda", "--arch=sm_90a"),
        CASE("--cpu does not apply", "check", CNN_FILE, "--target=cuda", "--cpu=native"),
        CASE("--precision bf16 needs --target cuda", "check", CNN_FILE, "--precision", "bf16"),
        CASE("not '28x'", "check", CNN_FILE, "--input", "28x"),
        CASE("not '1x0x28'", "check", CNN_FILE, "--input", "1x0x28"),
        CASE("not '28 28'", "check", CNN_FILE, "--input", "28 28"),
        CASE("more than", "check", CNN_FILE, "--input", "99999999999999999999x2"),
        CASE("at most 7", "check", CNN_FILE, "--input", "1x1x1x1x1x1x1x1"),
        CASE("--set needs a model file", "data", "fetch", "MNIST", "--set", "a=1"),
        CASE("--input needs a model file", "data", "stats", "homes.csv", "--input", "3"),
#undef CASE
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        Outcome refused = run_program((Invocation){.arguments = cases[at].arguments});
        assert_status(refused, 2);
        assert_contains(refused.err, cases[at].cause);
        assert_string_equal(refused.out, "");
    }
}

static void check_prints_the_recipe_with_no_compiler_data_or_cache(void **state) {
    (void)state;
    const char *folder = temp_folder();
    const char *model = write_model(path_in(temp_folder(), "net.py"));
    Outcome checked = run_program(
        (Invocation){STRINGS(GRADCC_PROGRAM, "check", model, "--target=cpu", "--precision=fp32"),
                     STRINGS("PATH=", formatted("GRADCC_CACHE=%s", folder)), folder});
    assert_status(checked, 0);
    assert_contains(checked.out, "net.py: Net, 12,730 parameters");
    assert_contains(checked.out, "SGD");
    assert_contains(checked.out, "(default)"); // the file has no criterion
    assert_int_equal(count_entries(folder), 0);
}

static void a_fault_in_the_model_exits_1(void **state) {
    (void)state;
    const char *model = write_text(path_in(temp_folder(), "net.py"),
                                   "from torch import nn\n"
                                   "model = nn.Sequential(nn.Flatten(), nn.Linear(784, 10))\n");
    assert_status(GRADCC("check", model, "--input", "1x28x28"), 0);
    Outcome mismatch = GRADCC("check", model, "--input", "1x32x32");
    assert_status(mismatch, 1);
    assert_contains(mismatch.err, "net.py:2:");
    assert_contains(mismatch.err, "1024");
    assert_string_equal(mismatch.out, "");

    Outcome missing = GRADCC("check", path_in(temp_folder(), "absent.py"));
    assert_status(missing, 1);
    assert_contains(missing.err, "absent.py");
}

static json_t *parse_summary(Outcome outcome) {
    assert_status(outcome, 0);
    json_t *summary = json_loads(outcome.out, 0, NULL);
    assert_non_null(summary);
    return summary;
}

static json_int_t integer_at(const json_t *object, const char *key) {
    assert_true(json_is_integer(json_object_get(object, key)));
    return json_integer_value(json_object_get(object, key));
}

static const json_t *layer_named(const json_t *summary, const char *name) {
    const json_t *layers = json_object_get(summary, "layers");
    for (size_t at = 0; at < json_array_size(layers); at++) {
        const json_t *layer = json_array_get(layers, at);
        if (strcmp(json_string_value(json_object_get(layer, "name")), name) == 0)
            return layer;
    }
    fail_msg("no layer %s", name);
    return NULL;
}

static void summary_counts_parameters_flops_and_memory(void **state) {
    (void)state;
    enum { PARAMETERS = 1199882, CONV2_FLOPS = 2 * 24 * 24 * 64 * 32 * 9 };
    json_t *summary = parse_summary(GRADCC("summary", CNN_FILE, "--json"));
    assert_int_equal(integer_at(summary, "parameters"), PARAMETERS);
    assert_int_equal(integer_at(summary, "trainable_parameters"), PARAMETERS);
    assert_int_equal(integer_at(summary, "flops"),
                     CONV2_FLOPS + 2 * (26 * 26 * 32 * 9 + 9216 * 128 + 128 * 10));
    const json_t *conv2 = layer_named(summary, "conv2");
    assert_int_equal(integer_at(conv2, "parameters"), 64 * 32 * 9 + 64);
    assert_int_equal(integer_at(conv2, "flops"), CONV2_FLOPS);
    json_t *shape = json_pack("[iiii]", 50, 64, 24, 24);
    assert_true(json_equal(json_object_get(conv2, "output"), shape));
    // Adam keeps two moments beside each weight.
    assert_in_range(integer_at(json_object_get(summary, "memory"), "state_bytes"), 12 * PARAMETERS,
                    24 * PARAMETERS);

    json_t *unfused = parse_summary(GRADCC("summary", CNN_FILE, "--json", "--no-fuse"));
    assert_true(integer_at(unfused, "step_kernels") > integer_at(summary, "step_kernels"));
    json_decref(unfused);
    json_decref(shape);
    json_decref(summary);

    Outcome table = GRADCC("summary", CNN_FILE);
    for (const char *const *part = STRINGS("[50,64,24,24]", "1,199,882", "planned memory"); *part;
         part++)
        assert_contains(table.out, *part);
}

static void set_and_model_reach_the_front_end(void **state) {
    (void)state;
    const char *model = write_model(path_in(temp_folder(), "net.py"));
    assert_contains(GRADCC("check", model, "--set", "width=2*2", "--set=epochs=77").out, "77");
    assert_contains(GRADCC("check", model, "--set", "width=2*2").out, " 3,190 parameters");
    assert_contains(GRADCC("check", model, "--model", "Net(1)").out, " 805 parameters");
}

static void summary_of_frozen_and_oddly_named_layers(void **state) {
    (void)state;
    const char *model = write_text(path_in(temp_folder(), "net.py"),
                                   "from torch import nn\n"
                                   "class Net(nn.Module):\n"
                                   "    def __init__(self):\n"
                                   "        super().__init__()\n"
                                   "        self.은닉 = nn.Linear(9, 4)\n"
                                   "        self.head = nn.Linear(4, 3)\n"
                                   "        self.은닉.weight.requires_grad = False\n"
                                   "    def forward(self, x):\n"
                                   "        return self.head(self.은닉(x))\n"
                                   "model = Net()\n");
    json_t *summary = parse_summary(GRADCC("summary", model, "--input", "9", "--json"));
    assert_int_equal(integer_at(summary, "parameters"), 55);
    assert_int_equal(integer_at(summary, "trainable_parameters"), 19);
    assert_int_equal(integer_at(layer_named(summary, "은닉"), "parameters"), 40);
    json_decref(summary);
    Outcome table = GRADCC("summary", model, "--input", "9");
    assert_contains(table.out, "\n은닉   Linear"); // as wide on the screen as "head"
    assert_contains(table.out, "\nhead   Linear");
}

static void summary_of_a_model_with_no_loss_plans_nothing(void **state) {
    (void)state;
    const char *file = write_text(path_in(temp_folder(), "net.py"), "from torch import nn\n");
    json_t *summary = parse_summary(
        GRADCC("summary", file, "--model", "nn.Conv2d(1, 2, 3)", "--input", "1x5x5", "--json"));
    assert_int_equal(integer_at(summary, "parameters"), 20);
    assert_true(json_is_null(json_object_get(summary, "memory")));
    json_decref(summary);
}

static void stats_says_what_a_table_needs(void **state) {
    (void)state;
    const char *table = write_text(path_in(temp_folder(), "homes.csv"),
                                   "size,town,price\n1,Ulm,90000\n,Bonn,250000\n3,,120000\n");
    const char *stats = GRADCC("data", "stats", table, "--label", "price").out;
    assert_contains(stats, "3 samples, labels from 90000 to 250000");
    assert_contains(stats, "mean 2, std 0.816497; 1 missing");
    assert_contains(stats, "2 categories; 1 missing");
    assert_contains(stats, "--input 3, and its program needs --fill");
    assert_lacks(stats, "--label");
    assert_contains(GRADCC("data", "stats", table).out, "--label names one");

    const char *wide = "0.5";
    for (int column = 1; column < 16 * 16; column++)
        wide = formatted("%s,0.5", wide);
    assert_contains(GRADCC("data", "stats", write_text(table, wide), "--table").out,
                    "--input 256 --table");
}

// Sums of floats would stop growing long before the end.
static void stats_are_exact_over_many_images(void **state) {
    (void)state;
    enum { COUNT = 50000, SIDE = 32 };
    static uint8_t pixels[COUNT * SIDE * SIDE];
    const char *folder = temp_folder();
    write_idx(path_in(folder, "labels-idx1-ubyte"), 1, (uint32_t[]){COUNT}, pixels);
    memset(pixels, UINT8_MAX, sizeof pixels / 2);
    write_idx(path_in(folder, "images-idx3-ubyte"), 3, (uint32_t[]){COUNT, SIDE, SIDE}, pixels);
    assert_contains(GRADCC("data", "stats", folder, "--json").out,
                    "\"mean\": [0.5], \"std\": [0.5]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(help_and_version_go_to_standard_output),
        cmocka_unit_test(wrong_usage_exits_2_and_names_the_cause),
        cmocka_unit_test(check_prints_the_recipe_with_no_compiler_data_or_cache),
        cmocka_unit_test(a_fault_in_the_model_exits_1),
        cmocka_unit_test(summary_counts_parameters_flops_and_memory),
        cmocka_unit_test(set_and_model_reach_the_front_end),
        cmocka_unit_test(summary_of_frozen_and_oddly_named_layers),
        cmocka_unit_test(summary_of_a_model_with_no_loss_plans_nothing),
        cmocka_unit_test(stats_says_what_a_table_needs),
        cmocka_unit_test(stats_are_exact_over_many_images),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
