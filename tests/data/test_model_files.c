// What the front end makes of data sets, transforms and loaders.
#include "runtime/data/image.h"
#include "tests/frontend/reading.h"

#include <stdlib.h>

#define IMPORTS                                                                                    \
    "from torch.utils.data import Dataset, RandomSampler, Subset, random_split;"                   \
    " from torchvision import datasets, transforms as T; "                                         \
    "model = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.LazyLinear(2))\n"
#define OVER(dataset) "train_loader = DataLoader(" dataset ", 8)\n"
#define CIFAR(transforms) OVER("datasets.CIFAR10('d', transform=T.Compose([" transforms "]))")
#define FOLDER(root, transforms)                                                                   \
    "datasets.ImageFolder('" root "', T.Compose([" transforms "T.ToTensor()]))"

static int write_photographs(void **state) {
    static uint8_t pixels[20 * 30];
    uint8_t *png;
    size_t size;
    GcImage image = {.height = 20, .width = 30, .channels = 1, .pixels = pixels};
    int status = enter_scratch_folder(state);
    assert_true(gc_image_encode_png(&image, &png, &size, &(GcError){""}));
    for (const char *const *name = STRINGS("here/a", "here/b", "here/c"); *name; name++)
        write_bytes(formatted("%s/0.png", *name), png, size);
    free(png);
    return status;
}

static const char *outcome(const char *snippet, FrontendOptions options) {
    options.needs_recipe = true;
    Reading reading = read_snippet(formatted(IMPORTS "%s", snippet), options);
    return reading.program ? recipe_text(reading.program) : reading.messages;
}

static void the_recipe_says_what_is_fed(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {OVER(FOLDER("gone", "T.Resize(40), T.CenterCrop((7, 9)), ")), "input: [3,7,9]"},
        {OVER(FOLDER("gone", "T.Resize(10), ")), "input: [3,10,10]"},
        {OVER(FOLDER("here", "T.Resize(10), T.Grayscale(), ")), "input: [1,10,15]"},
        {OVER(FOLDER("here", "T.Lambda(lambda x: x.convert('L')), ")), "input: [1,20,30]"},
        {CIFAR("T.ToTensor(), T.Resize(8)"), "Resize(size=8) rounded to bytes"},
        {CIFAR("T.ToTensor(), T.Normalize(0.5, 0.2), T.RandomErasing()"), "() rounded to bytes"},
        {"import numpy\n" CIFAR("T.ToTensor(), T.Normalize(numpy.array([0.1, 0.2, 0.3]), "
                                "torch.tensor([1.0, 2, 3]))"),
         "input: [3,32,32]"},
        {CIFAR("T.v2.ToImage(), T.v2.ToDtype(torch.uint8, scale=True), T.v2.RandomCrop(8), "
               "T.v2.ToDtype(torch.float32, scale=True)"),
         "RandomCrop(size=8), ToTensor"},
        {CIFAR("T.ToTensor(), T.RandomCrop(8, 2)"), "padding=2), batch 8"},
        {OVER("Subset(datasets.STL10('d', transform=T.ToTensor()), range(5, 9))"),
         "Subset(5 to 9)"},
        {"a, b = random_split(" FOLDER("here", "") ", [0.9, 0.1])\n"
                                                   "one, other = DataLoader(a), DataLoader(b)",
         "test data: ImageFolder('here'), random_split(90% to 100%)"},
        {"loaders = {name: DataLoader(datasets.ImageFolder('p/' + name, "
         "T.Compose([T.CenterCrop(4), "
         "T.ToTensor()]))) for name in ['val', 'train']}",
         "train data: ImageFolder('p/train')"},
        {"s = " FOLDER("here", "") "\ntrain_loader = DataLoader(s, sampler=RandomSampler(s))",
         "shuffled"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++)
        assert_contains(outcome(cases[at][0], (FrontendOptions){0}), cases[at][1]);
    assert_contains(outcome("train_loader = DataLoader(datasets.MNIST('d', transform=T.Compose("
                            "[T.ToTensor(), T.Normalize([0, 1, 2], 1)])))",
                            (FrontendOptions){.input = SHAPE(3, 9, 9)}),
                    "input: [3,9,9]");
}

static void what_cannot_be_followed_says_what_to_do(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {OVER(FOLDER("gone", "")), "add transforms.Resize"},
        {CIFAR("T.ElasticTransform(), T.ToTensor()"), "ElasticTransform is not supported"},
        {CIFAR("T.RandomRotation(9, expand=True), T.ToTensor()"), "expand is not supported"},
        {CIFAR("T.RandomApply([T.Resize(9)]), T.ToTensor()"), "can't be left to chance"},
        {CIFAR("T.ToTensor(), T.Normalize(0, 2), T.ColorJitter(1)"), "put it before ToTensor"},
        {CIFAR("T.ToTensor(), T.Resize(9, antialias=False)"), "with antialiasing"},
        {CIFAR("T.ToTensor(), T.Pad(1, fill=7)"), "a value that a pixel can have"},
        {CIFAR("T.ToTensor(), lambda x: x - x.mean()"), "move the rest into the model's forward"},
        {CIFAR("T.ToTensor(), lambda x: x + torch.randn_like(x)"), "into the model's forward"},
        {CIFAR("lambda x: x.rotate(9), T.ToTensor()"), "Image.rotate is not supported"},
        {CIFAR("T.ToTensor"), "is not supported as a transform"},
        {CIFAR("T.Pad((1, 2, 3)), T.ToTensor()"), "padding can't have 3 values"},
        {CIFAR("T.ToTensor()") "test_loader = DataLoader(" FOLDER("t", "T.CenterCrop(9), ") ")",
         "the test images are 3x9x9 but the training images 3x32x32"},
        {"class Mine(Dataset): pass\n" OVER("Mine()"), "__getitem__"},
        {OVER("datasets.STL10('d', 'unlabeled', transform=T.ToTensor())"), "use 'train' or 'test'"},
        {"s = " FOLDER("here", "") "\na, b = random_split(s, [0.5, 0.5])\n" OVER(
             "a") "optimizer = optim.SGD(model.parameters(), 1)\n"
                  "scheduler = optim.lr_scheduler.OneCycleLR(optimizer, 1, len(s))",
         "not the training data"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++)
        assert_contains(outcome(cases[at][0], (FrontendOptions){0}), cases[at][1]);
}

static void classes_come_from_the_data(void **state) {
    (void)state;
    const char *snippet = IMPORTS "s = " FOLDER("gone", "T.Resize((2, 2)), ") "\n" OVER(
        "s") "classes = len(s.classes)\nmodel = nn.Sequential(nn.Flatten(), nn.Linear(12, "
             "classes))";
    assert_contains(read_snippet(snippet, (FrontendOptions){.needs_recipe = true}).messages,
                    "--set");
    Program *program = must_succeed(read_snippet(snippet, (FrontendOptions){.data = "here"}));
    assert_int_equal(program->recipe.classes, 3);
    assert_int_equal(program->recipe.train.classes, 3);
}

static void a_flat_input_is_bytes_only_where_it_could_be_an_image(void **state) {
    (void)state;
    const struct {
        int size;
        bool table, is_float;
    } cases[] = {{784, false, false}, {784, true, true}, {13, false, true}, {64, false, true}};
    for (int at = 0; at < COUNT_OF(cases); at++) {
        FrontendOptions options = {.input = SHAPE(cases[at].size), .table = cases[at].table};
        Program *program = must_succeed(read_snippet("model = nn.LazyLinear(2)", options));
        assert_int_equal(program->recipe.sample_is_float, cases[at].is_float);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_recipe_says_what_is_fed),
        cmocka_unit_test(what_cannot_be_followed_says_what_to_do),
        cmocka_unit_test(classes_come_from_the_data),
        cmocka_unit_test(a_flat_input_is_bytes_only_where_it_could_be_an_image),
    };
    return cmocka_run_group_tests(tests, write_photographs, NULL);
}
