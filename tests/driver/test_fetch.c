// Downloads, against a loopback server. Only the real files have the built-in checksums, so a
// download that succeeds is tested through the library, with a data set made here.
#include "driver/fetch.h"
#include "tests/driver/fixture.h"
#include "tests/driver/server.h"

#include <string.h>
#include <unistd.h>

#define TRAIN_IMAGES "train-images-idx3-ubyte"

static Server server;
static const char *served, *unpacked; // folders of the ".gz" files and of what they hold
static Dataset made_up;

typedef struct {
    Dataset dataset;
    const char *root, *mirror;
} Request;

static int start(void **state) {
    const char *root = temp_folder();
    served = path_in(root, "MNIST/raw");
    unpacked = temp_folder();
    write_idx_dataset(served, ".gz", 200, 50, 28);
    write_idx_dataset(unpacked, "", 200, 50, 28);
    made_up = (Dataset){.name = "MNIST"};
    for (int at = 0; at < DATASET_FILES; at++) {
        const char *name = find_dataset("MNIST")->files[at].name;
        const char *sum = RUN("md5sum", formatted("%s/%s.gz", served, name)).out;
        made_up.files[at] = (DatasetFile){name, formatted("%.32s", sum)};
    }
    server = start_server(root);
    return isolate(state);
}

static int stop(void **state) {
    (void)state;
    stop_server(server);
    return 0;
}

static void fetch_request(Session *session, void *argument) {
    const Request *request = argument;
    fetch_dataset(session, &request->dataset, request->root, request->mirror);
}

// The error, or "" if there was none.
static const char *try_fetch(Request request) {
    Session *session = session_create();
    bool fetched = session_try(session, fetch_request, &request);
    const char *messages = formatted("%s", text_string(&session->messages));
    session_destroy(session);
    assert_int_equal(fetched, !*messages);
    return messages;
}

static const char *fetch_from(const char *behaviour, const char *root) {
    return try_fetch((Request){made_up, root, path_in(server.url, behaviour)});
}

static void assert_complete(const char *root) {
    const char *raw = path_in(root, "MNIST/raw");
    assert_int_equal(count_entries(raw), 2 * DATASET_FILES);
    for (int at = 0; at < DATASET_FILES; at++) {
        const char *name = made_up.files[at].name, *packed = formatted("%s.gz", name);
        assert_true(same_contents(path_in(raw, name), path_in(unpacked, name)));
        assert_true(same_contents(path_in(raw, packed), path_in(served, packed)));
    }
}

static void files_arrive_in_torchvisions_layout_and_only_once(void **state) {
    (void)state;
    const char *root = path_in(temp_folder(), "new root");
    assert_string_equal(fetch_from("moved", root), "");
    assert_complete(root);
    unlink(path_in(root, "MNIST/raw/" TRAIN_IMAGES));
    assert_string_equal(fetch_from("cut", root), "");
    assert_complete(root);
}

static void a_failed_address_gives_way_to_the_next(void **state) {
    (void)state;
    Request request = {made_up, temp_folder(), NULL};
    request.dataset.addresses[0] = path_in(server.url, "cut/MNIST/raw/");
    request.dataset.addresses[1] = path_in(server.url, "whole/MNIST/raw/");
    request.mirror = path_in(server.url, "whole/nowhere");
    assert_contains(try_fetch(request), "404"); // a mirror is the only address
    request.mirror = NULL;
    assert_string_equal(try_fetch(request), "");
    assert_complete(request.root);
}

static void a_bad_download_names_its_cause_and_leaves_no_file(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"whole", "should be f68b3c2dcbeaaa9fbdd348bbdeb94873"},
        {"whole/nowhere", "404"},
        {"cut", " bytes "},
        {"huge", "larger than"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        const char *root = temp_folder();
        Outcome failed = GRADCC("data", "fetch", "mnist", "-o", root, "--mirror",
                                path_in(server.url, cases[at][0]));
        assert_status(failed, 1);
        assert_contains(failed.err, cases[at][1]);
        assert_contains(failed.err, TRAIN_IMAGES ".gz");
        assert_int_equal(count_entries(path_in(root, "MNIST/raw")), 0);
    }
}

static void a_different_file_of_that_name_is_kept(void **state) {
    (void)state;
    const char *root = temp_folder();
    const char *theirs = write_text(path_in(root, "MNIST/raw/" TRAIN_IMAGES ".gz"), "mine");
    assert_contains(fetch_from("whole", root), theirs);
    assert_string_equal(read_text(theirs), "mine");
}

static void a_model_file_or_a_name_chooses_the_data_set(void **state) {
    (void)state;
    const char *folder = temp_folder();
    write_model(path_in(folder, "net.py"));
    write_idx_dataset(path_in(folder, "data/MNIST/raw"), "", 1, 1, 28);
    Outcome present = GRADCC_IN(folder, "data", "fetch", "net.py");
    assert_status(present, 0);
    assert_string_equal(present.out, "MNIST is in data/MNIST/raw\n");

    const char *mirror = formatted("--mirror=%s/whole/", server.url);
    assert_contains(GRADCC_IN(folder, "data", "fetch", "fashion-mnist", mirror).err,
                    "/whole/FashionMNIST/raw/" TRAIN_IMAGES ".gz");
    Outcome unknown = GRADCC_IN(folder, "data", "fetch", "ImageNet");
    assert_status(unknown, 1);
    assert_contains(unknown.err, "MNIST, FashionMNIST, KMNIST");
}

// Packs `members` of a new folder, and fetches that as a data set.
static const char *fetch_archive_of(const char *root, const char *const *members) {
    const char *folder = temp_folder(), *archive = path_in(served, "set.tar.gz");
    write_text(path_in(folder, "set/train"), "training");
    write_text(path_in(folder, "set/test"), "testing");
    assert_int_equal(symlink("../../outside", path_in(folder, "set/link")), 0);
    const char *tar[8] = {"tar", "-czPf", archive};
    for (int at = 0; members[at]; at++)
        tar[3 + at] = members[at];
    assert_status(run_program((Invocation){.arguments = tar, .folder = folder}), 0);
    Dataset dataset = {.name = "Set", .folder = "set", .contents = "train test"};
    dataset.files[0] = (DatasetFile){"set.tar.gz", formatted("%.32s", RUN("md5sum", archive).out)};
    return try_fetch((Request){dataset, root, path_in(server.url, "whole/MNIST/raw")});
}

static void an_archive_adds_the_files_that_are_missing(void **state) {
    (void)state;
    const char *root = temp_folder(), *partial = temp_folder();
    assert_string_equal(fetch_archive_of(root, STRINGS("set/train", "./set/test")), "");
    assert_string_equal(read_text(path_in(root, "set/test")), "testing");
    assert_int_equal(count_entries(root), 2);
    write_text(path_in(partial, "set/test"), "mine");
    assert_string_equal(fetch_archive_of(partial, STRINGS("set/train", "set/test")), "");
    assert_string_equal(read_text(path_in(partial, "set/test")), "mine");
    assert_string_equal(read_text(path_in(partial, "set/train")), "training");
}

static void an_archive_writes_nothing_outside_its_folder(void **state) {
    (void)state;
    const char *const *cases[] = {
        STRINGS("set/train", "set/link"),
        STRINGS("--transform=s,set/test,set/../../outside,", "set/train", "set/test"),
        STRINGS("--transform=s,set/test,set/..,", "set/train", "set/test"),
        STRINGS(formatted("--transform=s,set/test,%s/outside,", served), "set/test"),
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        const char *above = temp_folder(), *root = path_in(above, "root");
        assert_contains(fetch_archive_of(root, cases[at]), "which is not a plain file in set");
        assert_int_equal(count_entries(above), 1);
        assert_int_equal(count_entries(root), 1); // the archive
        assert_false(file_exists(path_in(served, "outside")));
    }
}

static void a_password_in_the_mirror_is_not_printed(void **state) {
    (void)state;
    const char *mirror = formatted("http://me:secret@%s/cut", server.url + strlen("http://"));
    Outcome failed = GRADCC("data", "fetch", "MNIST", "-o", temp_folder(), "--mirror", mirror);
    assert_contains(failed.err, server.url);
    assert_lacks(failed.err, "secret");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_arrive_in_torchvisions_layout_and_only_once),
        cmocka_unit_test(a_failed_address_gives_way_to_the_next),
        cmocka_unit_test(a_bad_download_names_its_cause_and_leaves_no_file),
        cmocka_unit_test(a_different_file_of_that_name_is_kept),
        cmocka_unit_test(a_model_file_or_a_name_chooses_the_data_set),
        cmocka_unit_test(an_archive_adds_the_files_that_are_missing),
        cmocka_unit_test(an_archive_writes_nothing_outside_its_folder),
        cmocka_unit_test(a_password_in_the_mirror_is_not_printed),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
