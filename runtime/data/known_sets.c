#include "runtime/data/known_sets.h"

#include <string.h>

#define LIKE_MNIST(name, classes)                                                                  \
    { name, {name}, "raw/train-images-idx3-ubyte", 28, 1, 10, 60000, 10000, classes }

static const GcKnownSet SETS[] = {
    LIKE_MNIST("MNIST", NULL),
    LIKE_MNIST("FashionMNIST",
               "T-shirt/top|Trouser|Pullover|Dress|Coat|Sandal|Shirt|Sneaker|Bag|Ankle boot|"),
    LIKE_MNIST("KMNIST", "o|ki|su|tsu|na|ha|ma|ya|re|wo|"),
    {"CIFAR10",
     {"cifar-10-batches-py", "cifar-10-batches-bin"},
     "data_batch_1",
     32,
     3,
     10,
     50000,
     10000,
     "airplane|automobile|bird|cat|deer|dog|frog|horse|ship|truck|"},
    {"CIFAR100", {"cifar-100-python", "cifar-100-binary"}, "train", 32, 3, 100, 50000, 10000, NULL},
    {"STL10",
     {"stl10_binary"},
     "train_X.bin",
     96,
     3,
     10,
     5000,
     8000,
     "airplane|bird|car|cat|deer|dog|horse|monkey|ship|truck|"},
};

const GcKnownSet *gc_known_set(const char *name) {
    for (size_t i = 0; name && i < sizeof SETS / sizeof *SETS; i++)
        if (strcmp(name, SETS[i].name) == 0)
            return &SETS[i];
    return NULL;
}

json_t *gc_known_classes(const GcKnownSet *set) {
    json_t *names = set->class_names ? json_array() : NULL;
    for (const char *name = set->class_names; names && *name; name = strchr(name, '|') + 1)
        json_array_append_new(names, json_stringn(name, strcspn(name, "|")));
    return names;
}
