// `emit`, and the folder that it writes.
#include "tests/driver/fixture.h"

#include <unistd.h>

static const char *model(void) {
    return write_model(path_in(temp_folder(), "net.py"));
}

static void the_folder_builds_alone_and_follows_cc_and_cflags(void **state) {
    (void)state;
    const char *folder = path_in(temp_folder(), "new folder/src");
    const char *program = path_in(folder, "train");
    assert_status(GRADCC("emit", model(), "-o", folder), 0);
    Outcome made = RUN("make", "-j2", "-C", folder);
    assert_status(made, 0);
    assert_string_equal(made.err, "");
    assert_learns(program);

    assert_status(GRADCC("emit", model(), "-o", folder), 0);
    assert_lacks(RUN("make", "-C", folder).out, " -o ");

    Outcome remade =
        RUN("make", "-j2", "-C", folder, "CC=gcc",
            "PARTS=", "CFLAGS=-Werror -fsanitize=address,undefined -fno-sanitize-recover=all");
    assert_status(remade, 0);
    assert_contains(remade.out, "-o objects/model.o");
    assert_learns(program);
    assert_lacks(remade.out, "-lcsv");
    Outcome lacking = RUN(program, "predict", write_text(path_in(folder, "rows.csv"), "1,2\n"));
    assert_status(lacking, 1);
    assert_contains(lacking.err, "built without its csv part");
}

static void a_named_cpu_gives_the_same_text_from_any_folder(void **state) {
    (void)state;
    const char *first = temp_folder(), *second = temp_folder();
    assert_status(GRADCC("emit", model(), "--cpu", "x86-64-v4", "-o", first), 0);
    assert_status(GRADCC("emit", model(), "--cpu", "X86-64-V4", "-o", second), 0);
    assert_status(RUN("diff", "-r", first, second), 0);
    assert_contains(read_text(path_in(first, "Makefile")), "-march=x86-64-v4");
}

static void emitting_again_replaces_and_removes_only_its_own_files(void **state) {
    (void)state;
    const char *folder = temp_folder(), *fresh = temp_folder();
    assert_status(GRADCC("emit", CNN_FILE, "-o", folder), 0);
    write_text(path_in(folder, "kernels/notes.txt"), "mine");
    write_text(path_in(fresh, "kernels/notes.txt"), "mine");
    assert_status(GRADCC("emit", model(), "-o", folder), 0);
    assert_status(GRADCC("emit", model(), "-o", fresh), 0);
    assert_status(RUN("diff", "-r", folder, fresh), 0);
    assert_string_equal(read_text(path_in(folder, "kernels/notes.txt")), "mine");
}

static void a_file_of_the_users_stops_it_before_any_write(void **state) {
    (void)state;
    for (const char *const *name = STRINGS("Makefile", "evaluate.c", "train", "makefile"); *name;
         name++) {
        const char *folder = temp_folder();
        const char *theirs = write_text(path_in(folder, *name), "mine");
        Outcome refused = GRADCC("emit", model(), "-o", folder);
        assert_status(refused, 1);
        assert_contains(refused.err, theirs);
        assert_string_equal(read_text(theirs), "mine");
        assert_int_equal(count_entries(folder), 1);
    }
}

static void an_edited_file_is_kept(void **state) {
    (void)state;
    const char *folder = temp_folder();
    const char *step = path_in(folder, "step.c"), *model_c = path_in(folder, "model.c");
    assert_status(GRADCC("emit", model(), "-o", folder), 0);
    const char *edited = formatted("%s// tuned by me\n", read_text(step));
    const char *earlier = read_text(model_c);
    write_text(step, edited);
    Outcome refused = GRADCC("emit", model(), "--set", "width=8", "-o", folder);
    assert_status(refused, 1);
    assert_contains(refused.err, "step.c");
    assert_string_equal(read_text(step), edited);
    assert_string_equal(read_text(model_c), earlier);

    unlink(step);
    assert_status(GRADCC("emit", model(), "--set", "width=8", "-o", folder), 0);
    assert_string_not_equal(read_text(model_c), earlier);
}

static void a_file_in_place_of_the_folder_is_named(void **state) {
    (void)state;
    const char *file = model();
    Outcome refused = GRADCC("emit", file, "-o", file);
    assert_status(refused, 1);
    assert_contains(refused.err, "Not a directory");
    assert_contains(read_text(file), "class Net");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_folder_builds_alone_and_follows_cc_and_cflags),
        cmocka_unit_test(a_named_cpu_gives_the_same_text_from_any_folder),
        cmocka_unit_test(emitting_again_replaces_and_removes_only_its_own_files),
        cmocka_unit_test(a_file_of_the_users_stops_it_before_any_write),
        cmocka_unit_test(an_edited_file_is_kept),
        cmocka_unit_test(a_file_in_place_of_the_folder_is_named),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
