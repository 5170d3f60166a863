// What a script computes before its loop: splits of its data, and answers from its surroundings.
#include "tests/script/loops.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define IMPORTS                                                                                    \
    SETUP "import os, random, numpy as np; from torch.utils.data import *; "                       \
          "data = train_loader.dataset\n"

// The numbers are those that Python 3, NumPy and PyTorch print.
static void indices_are_shuffled_as_in_python(void **state) {
    (void)state;
#define TEN "some = list(range(10)); "
#define SEEDED(seed) "torch.Generator().manual_seed(" #seed ")"
    static const struct {
        const char *script;
        int first[3];
    } cases[] = {
        {TEN "random.seed(7); random.shuffle(some)", {8, 3, 1}},
        {TEN "random.seed(7); random.shuffle(some); some = random.sample(range(len(data)), 4)",
         {59618, 33255, 14070}},
        {TEN "random.seed(7); random.shuffle(some); random.sample(range(60000), 4); some = "
             "random.sample(range(10), 6)",
         {1, 6, 8}},
        {"some = np.arange(10); np.random.seed(7); np.random.shuffle(some)", {8, 5, 0}},
        {TEN
         "np.random.seed(7); np.random.shuffle(some); some = np.random.permutation(len(data))[:9]",
         {45588, 32791, 17143}},
        {TEN "np.random.seed(7); np.random.shuffle(some); np.random.permutation(60000); some = "
             "np.random.choice(50, 3, replace=False)",
         {44, 37, 25}},
        {"some = torch.randperm(len(data), generator=" SEEDED(7) ")[:9].tolist()",
         {21615, 50166, 37383}},
        {"some = random_split(data, [4, 59996], " SEEDED(8) ")[0].indices", {30723, 36944, 9149}},
        {TEN "from sklearn.model_selection import train_test_split; some, _ = "
             "train_test_split(some, test_size=0.35, random_state=42)",
         {7, 2, 9}},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        Split split =
            must_read(
                formatted(IMPORTS
                          "%s\ntrain_loader = DataLoader(Subset(data, some), 2)\n" LOOPS UPDATE,
                          cases[at].script))
                ->recipe.train;
        assert_memory_equal(split.subsets.items[split.subsets.count - 1].indices, cases[at].first,
                            sizeof cases[at].first);
    }
}

static void samplers_split_one_data_set(void **state) {
    (void)state;
    const Recipe *recipe =
        &must_read(IMPORTS
                   "all = list(range(len(data))); np.random.shuffle(all)\n"
                   "train_loader, other = [DataLoader(data, 8, sampler=SubsetRandomSampler(part)) "
                   "for part in (all[100:], all[:100])]\n" LOOPS UPDATE
                   " for x, y in other: model(x)")
             ->recipe;
    assert_int_equal(recipe->train.subsets.items[1].index_count, 59900);
    assert_int_equal(recipe->test.subsets.items[1].index_count, 100);
    GcBound checked = recipe->train.subsets.items[0].total;
    assert_near(checked.of(checked.context, 5), 60000, 0);

    // A length that is only printed leaves the program free to take other data.
    recipe = &must_read(IMPORTS "print(len(data) + 1)\n" LOOPS UPDATE)->recipe;
    assert_int_equal(recipe->train.subsets.count, 0);
}

static void the_surroundings_answer(void **state) {
    (void)state;
    static const struct {
        const char *script;
        int epochs;
    } cases[] = {
        {"n = int(os.getenv('GIVEN_EPOCHS', 2)) + int(os.environ.get('NOT_GIVEN', 1))", 8},
        {"os.environ['GIVEN_EPOCHS'] = '3'; n = int(os.getenv('GIVEN_EPOCHS'))", 3},
        {"n = 2 if os.path.isdir('here') and not os.path.isfile('here') else 3", 2},
        {"import pathlib; n = 2 if pathlib.Path('here/not').exists() else 3", 3},
        {"n = 2 + (os.path.abspath('here/../a/.') == os.getcwd() + '/a')", 3},
        {"n = 2\ntry: torch.load('none.pt')\nexcept FileNotFoundError: n = 4", 4},
        {"get_ipython().system('ls'); n = 2\ntry: get_ipython()\nexcept NameError: n = 4", 4},
        {"x, y = iter(train_loader).next(); n = x.shape[2]", 28},
        {"n = 120000 // len(data)", 2},
        {"n = 20000 // len(test_loader.dataset)", 2},
    };
    assert_int_equal(setenv("GIVEN_EPOCHS", "7", 1), 0);
    assert_int_equal(mkdir("here", 0700), 0);
    for (int at = 0; at < COUNT_OF(cases); at++) {
        const char *script =
            formatted(IMPORTS "%s\nfor epoch in range(n):\n for x, y in train_loader:\n" UPDATE,
                      cases[at].script);
        assert_int_equal(must_read(script)->recipe.epochs, cases[at].epochs);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(indices_are_shuffled_as_in_python),
        cmocka_unit_test(samplers_split_one_data_set),
        cmocka_unit_test(the_surroundings_answer),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, NULL);
}
