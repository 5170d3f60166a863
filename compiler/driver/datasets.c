#include "driver/datasets.h"

#include "support/text.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#define IDX_FILES(train_images, train_labels, test_images, test_labels)                            \
    {                                                                                              \
        {"train-images-idx3-ubyte", train_images}, {"train-labels-idx1-ubyte", train_labels},      \
            {"t10k-images-idx3-ubyte", test_images}, {"t10k-labels-idx1-ubyte", test_labels},      \
    }

static const Dataset datasets[] = {
    {"MNIST",
     {"https://ossci-datasets.s3.amazonaws.com/mnist/", "http://yann.lecun.com/exdb/mnist/"},
     IDX_FILES("f68b3c2dcbeaaa9fbdd348bbdeb94873", "d53e105ee54ea40749a09fcbcd1e9432",
               "9fb629c4189551a2d022fa330f9573f3", "ec29112dd5afa0611ce80d1b7f02629c"),
     NULL,
     NULL},
    {"FashionMNIST",
     {"http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"},
     IDX_FILES("8d4fb7e6c68d591d4c3dfef9ec88bf0d", "25c81989df183df01b3e8a0aad5dffbe",
               "bef4ecab320f06d8554ea6380940ec79", "bb300cfdad3c16e7a12a480ee83cd310"),
     NULL,
     NULL},
    {"KMNIST",
     {"http://codh.rois.ac.jp/kmnist/dataset/kmnist/"},
     IDX_FILES("bdb82020997e1d708af4cf47b453dcf7", "e144d726b3acfaa3e44228e80efcd344",
               "5c965bf0a639b31b8f53240b1b52f4d7", "7320c461ea6c1c855c0b718fb2a4b134"),
     NULL,
     NULL},
    {"CIFAR10",
     {"https://www.cs.toronto.edu/~kriz/"},
     {{"cifar-10-python.tar.gz", "c58f30108f718f92721af3b95e74349a"}},
     "cifar-10-batches-py",
     "data_batch_1 data_batch_2 data_batch_3 data_batch_4 data_batch_5 test_batch"},
    {"CIFAR100",
     {"https://www.cs.toronto.edu/~kriz/"},
     {{"cifar-100-python.tar.gz", "eb9058c3a382ffc7106e4002c42a8d85"}},
     "cifar-100-python",
     "train test"},
    {"STL10",
     {"http://ai.stanford.edu/~acoates/stl10/"},
     {{"stl10_binary.tar.gz", "91f7769df0f17e558f3565bffb0c7dfb"}},
     "stl10_binary",
     "train_X.bin train_y.bin test_X.bin test_y.bin"},
};

static bool spells(const char *typed, const char *name) {
    for (;; typed++, name++) {
        typed += strspn(typed, "-_");
        if (tolower((unsigned char)*typed) != tolower((unsigned char)*name))
            return false;
        if (!*name)
            return true;
    }
}

const Dataset *find_dataset(const char *name) {
    for (int at = 0; at < COUNT_OF(datasets); at++)
        if (spells(name, datasets[at].name))
            return &datasets[at];
    return NULL;
}

const char *dataset_names(Arena *arena) {
    Text names = {.arena = arena};
    for (int at = 0; at < COUNT_OF(datasets); at++)
        text_printf(&names, "%s%s", at ? ", " : "", datasets[at].name);
    return text_string(&names);
}
