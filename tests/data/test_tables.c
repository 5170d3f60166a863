// Tables as people save them, and what is wrong with those that are refused.
#include "runtime/data/data.h"
#include "tests/support/support.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#define CLEAN "size,town,kind\n1.5,Ulm,cat\n2.5,Aachen,dog\n5,Ulm,cat\n"

static const GcModel ROWS = {.name = "Net",
                             .sample_rank = 1,
                             .sample_shape = {3},
                             .sample_is_float = true,
                             .classes = 2,
                             .train_batch = 2,
                             .evaluate_batch = 2,
                             .train = {.present = true, .train_files = true},
                             .test = {.present = true}};
static const GcDataOptions BY_KIND = {.label = "kind"};

// "inputs: label" for each sample.
static const char *contents(const GcData *data, const GcDataset *dataset, const GcModel *model) {
    const char *text = "";
    for (int64_t row = 0, width = model->sample_shape[0]; row < dataset->count; row++) {
        for (int64_t i = row * width; i < (row + 1) * width; i++)
            text = formatted("%s%.3g ", text,
                             model->sample_is_float ? ((const float *)dataset->samples)[i]
                                                    : (float)dataset->samples[i]);
        const char *name = gc_class_name(data, dataset->labels[row]);
        text =
            name ? formatted("%s%s|", text, name) : formatted("%s%d|", text, dataset->labels[row]);
    }
    return text;
}

// The training split and then any test split, or the message.
static const char *open_path(const GcModel *model, const char *path, GcDataOptions options) {
    GcData data;
    GcError error;
    options.path = path;
    const char *text =
        gc_data_open(&data, model, &(GcDataRequest){.options = options}, &error)
            ? formatted("%s%s%s", contents(&data, &data.train, model),
                        data.test.count ? " test " : "", contents(&data, &data.test, model))
            : formatted("%s", error.text);
    gc_data_close(&data);
    return text;
}

static const char *open_text(const GcModel *model, const char *text, GcDataOptions options) {
    return open_path(model, write_text("t.csv", text), options);
}

static void saved_forms_read_as_the_clean_one(void **state) {
    (void)state;
    const char *const forms[] = {
        CLEAN,
        "\xef\xbb\xbfsize,town,kind\r\n1.5,Ulm,cat\r\n2.5,Aachen,dog\r\n5,Ulm,cat",
        "size,town,kind\r1.5,Ulm,cat\r2.5,Aachen,dog\r5,Ulm,cat\r",
        "size;town;kind\n1,5;Ulm;cat\n2,5;Aachen;dog\n5;Ulm;cat\n",
        "sep=;\nsize;town;kind;\n1.5;Ulm;cat;\n2.5;Aachen;dog;\n5;Ulm;cat;\n",
        "size\ttown\tKIND\n1,5\tUlm\tcat\n2,5\tAachen\tdog\n5\tUlm\tcat\n",
        "\"size\",\"town\",\"kind\"\n\"1,5\",\"Ulm\",cat\n\"2,5\",\" Aachen\",dog\n5,Ulm,cat\n",
        "\nsize, town, kind\n\n+1.50 , Ulm, cat\n,,\n25e-1, Aachen, dog\n  \n5., Ulm, cat\n\n",
        ("Pets, by size and town\n\n" CLEAN),
        ("Pets of 2024,,\nexported by me,,\n,,\n" CLEAN),
        "kind|size|town\ncat|1.5|Ulm\ndog|2.5|Aachen\ncat|5|Ulm\n",
    };
    for (int at = 0; at < COUNT_OF(forms); at++)
        assert_string_equal(open_text(&ROWS, forms[at], BY_KIND),
                            "-1.02 0 1 cat|-0.34 1 0 dog|1.36 0 1 cat|");
    assert_string_equal(open_text(&ROWS, strchr(CLEAN, '\n'), (GcDataOptions){.label = "-1"}),
                        open_text(&ROWS, CLEAN, BY_KIND));
}

static void what_is_missing_or_ambiguous_is_placed(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {CLEAN "\r\n,Ulm,cat\n", "t.csv: row 6, column 'size': the value is missing"},
        {CLEAN "NaN,Ulm,cat\n", "row 5, column 'size': the value is missing"},
        {CLEAN "1,Ulm,\n", "row 5, column 'kind': the label is missing"},
        {CLEAN "1O,Ulm,cat\n", "row 5, column 'size': '1O' is not a number"},
        {CLEAN "1e99,Ulm,cat\n", "row 5, column 'size': '1e99' is too large"},
        {CLEAN "1,7,cat\n", "row 5, column 'town': '7' is a number"},
        {CLEAN "1,Ulm\n", "row 5: it has fewer cells"},
        {CLEAN "1,Ulm,cat,9\n", "row 5: it has more cells"},
        {CLEAN "1,Ulm,\"cat\n2,Ulm,dog\n", "row 5: a quote is not closed"},
        {CLEAN "\"1,234\",Ulm,cat\n", "'1,234' in row 5 has a comma and '1.5' in row 2 a point"},
        {"size\ttown\tkind\n1,234\tUlm\tcat\n", "may mark decimals or thousands"},
        {CLEAN "1,Ulm,Cat\n", "differ only in letter case"},
        {CLEAN "1,K\xf6ln,cat\n", "row 5, column 'town': the text is not UTF-8"},
        {CLEAN "1,Bonn,cat\n", "gives 4 inputs, but Net takes 3"},
        {CLEAN "1,Ulm,eel\n", "has 3 classes, but Net tells only 2 apart"},
        {"a,b,c,kind\n1,2,3,0\n1,2,3,9\n", "row 3 has label 9, but Net has 2 outputs"},
        {"a,b,c,kind\n1,2,3,0.5\n", "row 2 has label 0.5"},
        {"a,b,c,kind\n1,2,3,0\n1,2,3,0\n1,2,3,Total\n", "row 4, column 'kind': 'Total' is not"},
        {"a,b,c,kind\n1,,3,0\n1,2,?,0\n,2,3,1\n",
         "--drop the column\nnote: there are also gaps in b, c"},
        {"a,b,c,kind\n1,2,3,0\n2,2,3,0\n1,2,3,1\n2,2,3,0\n1,2,3,0\n7,10,15,1\n",
         "row 7, column 'a': this is the total"},
        {"a,a,c,kind\n1,2,3,0\n", "two columns named 'a'"},
        {"a,b,c,sort\n1,2,3,0\n", "no column 'kind'"},
        {"a,b,c,kind\n", "holds no samples"},
        {"", "holds no samples"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++)
        assert_contains(open_text(&ROWS, cases[at][0], BY_KIND), cases[at][1]);
    assert_contains(open_text(&ROWS, CLEAN "1O,Ulm,cat\n", (GcDataOptions){0}),
                    "is for `predict` only\nnote: its columns are size, town, kind");
    assert_contains(open_path(&ROWS,
                              write_bytes("t.csv",
                                          "\xff\xfe"
                                          "a\0,\0",
                                          6),
                              BY_KIND),
                    "is not UTF-8");
}

static void options_deal_with_ids_gaps_and_codes(void **state) {
    (void)state;
    const char *gaps = ",size,town,y\n0,1,7,0\n1,,8,1\n2,2,?,0\n3,9,8,1\n";
    GcDataOptions options = {.drop = "1", .text = "town", .fill = "mean"};
    assert_string_equal(open_text(&ROWS, gaps, options),
                        "-0.973 1 0 0|0 0 1 1|-0.649 0 1 0|1.62 0 1 1|");
    options.fill = "median";
    const char *by_median = open_text(&ROWS, gaps, options);
    assert_string_equal(by_median, "-0.781 1 0 0|-0.469 0 1 1|-0.469 0 1 0|1.72 0 1 1|");
    options.fill = "2";
    assert_string_equal(open_text(&ROWS, gaps, options), by_median);
    options.text = "town,y";
    assert_contains(open_text(&ROWS, "i,size,town,y\n0,1,7,-1\n1,3,8,1\n", options), " 1 0 -1|");
    options.fill = "most";
    assert_contains(open_text(&ROWS, gaps, options), "--fill takes mean, median or a number");
}

static void a_test_file_is_read_as_the_training_file_was(void **state) {
    (void)state;
    write_text("d/pets_train.csv", CLEAN);
    write_text("d/pets_test.tsv", "kind\tnote\ttown\tsize\ndog\tnew\tUlm\t3\n");
    assert_contains(open_path(&ROWS, "d", BY_KIND), " test 0 0 1 dog|");
    write_text("d/pets_test.tsv", "size\ttown\n3\tUlm\n?\tUlm\n");
    assert_lacks(open_path(&ROWS, "d", BY_KIND), "test");
    write_text("d/pets_test.tsv", "size\ttown\tkind\n3\tBonn\tdog\n");
    assert_contains(open_path(&ROWS, "d", BY_KIND), "row 2, column 'town': 'Bonn' is not a");
    write_text("d/pets_test.tsv", "size\ttown\tkind\n3\tUlm\teel\n");
    assert_contains(open_path(&ROWS, "d", BY_KIND), "'eel', which the training data lacks");
    write_text("d/pets_test.tsv", "town\tkind\nUlm\tdog\n");
    assert_contains(open_path(&ROWS, "d", BY_KIND), "lacks the column 'size'");
}

// An o with two dots, as one character and as two. Only the first sorts after "Kz".
#define COMPOSED "K\xc3\xb6ln"
#define DECOMPOSED "Ko\xcc\x88ln"
#define TOWNS(first, second)                                                                       \
    "size,town,kind\n1," first "," first "\n2,Kz,Kz\n5," second "," second "\n"

static void normal_forms_are_one_word(void **state) {
    (void)state;
    const char *clean = open_text(&ROWS, TOWNS(COMPOSED, COMPOSED), BY_KIND);
    assert_contains(clean, " 0 1 " COMPOSED "|");
    assert_string_equal(open_text(&ROWS, TOWNS(DECOMPOSED, COMPOSED), BY_KIND), clean);
    assert_string_equal(open_text(&ROWS, TOWNS(DECOMPOSED, DECOMPOSED), BY_KIND), clean);
    write_text("n/train.csv", TOWNS(COMPOSED, COMPOSED));
    write_text("n/test.csv", TOWNS(DECOMPOSED, DECOMPOSED));
    assert_string_equal(open_path(&ROWS, "n", BY_KIND), formatted("%s test %s", clean, clean));
}

// The table as it reads with weights that list these categories, and the same classes.
static const char *open_with_stored(const char *text, const char *names) {
    GcData data;
    GcError error;
    json_t *stored = json_pack(
        "{s:s, s:s}", "classes", names, "table",
        formatted(
            "[{\"name\": \"size\", \"role\": \"dropped\"}, {\"name\": \"town\", "
            "\"categories\": %s, \"commonest\": 0}, {\"name\": \"kind\", \"role\": \"label\"}]",
            names));
    GcModel model = ROWS;
    model.classes = 3;
    GcDataRequest request = {.options = {.path = write_text("t.csv", text)}, .stored = stored};
    const char *found = gc_data_open(&data, &model, &request, &error)
                            ? contents(&data, &data.train, &model)
                            : formatted("%s", error.text);
    gc_data_close(&data);
    json_decref(stored);
    return found;
}

static void stored_spellings_keep_their_places(void **state) {
    (void)state;
    const char *mixed = TOWNS(COMPOSED, DECOMPOSED);
    assert_string_equal(open_with_stored(mixed, "[\"" DECOMPOSED "\", \"Kz\", \"" COMPOSED "\"]"),
                        "0 0 1 " COMPOSED "|0 1 0 Kz|1 0 0 " DECOMPOSED "|");
    assert_string_equal(open_with_stored(mixed, "[\"" DECOMPOSED "\", \"Kz\", \"Ulm\"]"),
                        "1 0 0 " DECOMPOSED "|0 1 0 Kz|1 0 0 " DECOMPOSED "|");
}

static void held_out_rows_have_no_part_in_the_scaling(void **state) {
    (void)state;
    GcModel model = ROWS;
    model.sample_shape[0] = 1;
    const char *split =
        open_text(&model, "x,y\n0,0\n10,1\n20,0\n", (GcDataOptions){.holdout = 0.3});
    assert_true(strncmp(split, "-1 ", 3) == 0);
    assert_contains(split, "|1 ");
    assert_contains(split, " test ");
    assert_contains(open_text(&model, "x,y\n0,0\n", (GcDataOptions){.holdout = 0.1}),
                    "leaves none");
}

static int64_t checksum_of(const char *text, size_t length, int cpus) {
    GcData data;
    GcError error;
    GcDataRequest request = {
        .options = {.path = write_bytes("t.csv", text, length), .drop = "note", .fill = "mean"},
        .cpus = cpus};
    assert_true(gc_data_open(&data, &ROWS, &request, &error));
    int64_t checksum = gc_dataset_crc32(&data.train);
    gc_data_close(&data);
    return checksum;
}

// With carriage returns alone, every row goes through libcsv.
static void a_long_file_reads_the_same_on_any_path(void **state) {
    (void)state;
    static char text[1 << 21];
    static const char *const rare[] = {"",          ",,,",
                                       ",NA,Ulm,1", "\"a\n1,2,Ulm,0\n\", 7 ,Ulm,0",
                                       "x,,,1,,",   "\"\"\"\",\"3.5\",\"Bonn\",\"1\"\r"};
    size_t length = (size_t)sprintf(text, "note,size,town,y\n");
    for (unsigned row = 0, bits = 1; length < sizeof text - 99; row++) {
        bits = bits * 1103515245U + 12345U;
        bool is_rare = row % 40000 < 600 ? row % 7 == 6 : row % 29989 == 0;
        length += (size_t)(is_rare ? sprintf(text + length, "%s\n", rare[(bits >> 8) % 6])
                                   : sprintf(text + length, "n%u,%g,%s,%u\n", row,
                                             ((double)bits - 2e9) / (row + 1),
                                             bits >> 31 ? "Ulm" : "Bonn", bits >> 20 & 1));
    }
    int64_t alone = checksum_of(text, length, 1), shared = checksum_of(text, length, 3);
    int lines = 0;
    for (size_t at = 0; at < length; at++)
        lines += text[at] == '\n' ? 1 : strncmp(text + at, "\"a\n", 3) == 0 ? -2 : 0;
    sprintf(text + length, "n,1x,Ulm,0\n");
    assert_contains(open_text(&ROWS, text, (GcDataOptions){.drop = "note", .fill = "mean"}),
                    formatted("row %d, column 'size': '1x' is not a number", lines + 1));
    for (size_t at = 0; at < length; at++)
        text[at] = text[at] == '\n' ? '\r' : text[at];
    assert_int_equal(checksum_of(text, length, 1), alone);
    assert_int_equal(shared, alone);
}

static void pixels_are_bytes_whatever_the_header(void **state) {
    (void)state;
    GcModel model = ROWS;
    model.sample_is_float = false;
    model.sample_shape[0] = 4;
    for (const char *const *header = STRINGS("", "label,pixel0,pixel1,pixel2,pixel3\n",
                                             "label,1x1,1x2,2x1,2x2\n", "0,1,2,3,4\n");
         *header; header++)
        assert_string_equal(open_text(&model, formatted("%s1,0,255,7,8.0\n0,9,0,0,1\n", *header),
                                      (GcDataOptions){.label = **header == '0' ? "0" : NULL}),
                            "0 255 7 8 1|9 0 0 1 0|");
    GcDataOptions none = {0};
    assert_contains(open_text(&model, "1,0,256,7,8\n", none), "row 1, column '3': '256' is not a");
    assert_contains(open_text(&model, "1,0,x,7,8\n1,0,0,7,8\n", none), "'x' is not a number");
    assert_contains(open_text(&model, "a,b,y\n1,2,0\n", none), "--table");
    const char *label_last = "";
    for (int row = 0; row < 20; row++)
        label_last = formatted("%s0,5,5,5,%d\n", label_last, row % 2);
    assert_contains(open_text(&model, label_last, none), "so it is not the label");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(saved_forms_read_as_the_clean_one),
        cmocka_unit_test(what_is_missing_or_ambiguous_is_placed),
        cmocka_unit_test(options_deal_with_ids_gaps_and_codes),
        cmocka_unit_test(a_test_file_is_read_as_the_training_file_was),
        cmocka_unit_test(normal_forms_are_one_word),
        cmocka_unit_test(stored_spellings_keep_their_places),
        cmocka_unit_test(held_out_rows_have_no_part_in_the_scaling),
        cmocka_unit_test(a_long_file_reads_the_same_on_any_path),
        cmocka_unit_test(pixels_are_bytes_whatever_the_header),
    };
    return cmocka_run_group_tests(tests, enter_temp_folder, NULL);
}
