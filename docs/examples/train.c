// Trains the MNIST CNN for one epoch on files that it reads itself, then classifies a digit.
//
//   gradcc emit models/mnist_cnn.py --library --name cnn -o cnn && make -C cnn
//   cc -Icnn/include docs/examples/train.c cnn/libcnn.a -lm -o train
//   ./train data/MNIST/raw/train-images-idx3-ubyte data/MNIST/raw/train-labels-idx1-ubyte
#include "cnn.h"

#include <stdio.h>

enum { IMAGES_HEADER_BYTES = 16, LABELS_HEADER_BYTES = 8 };

static cnn_value images[CNN_BATCH][CNN_SAMPLE_VALUES];

static cnn_status train(cnn_model *model, FILE *image_file, FILE *label_file) {
    cnn_label labels[CNN_BATCH];
    size_t count;
    for (int step = 1; (count = fread(images, sizeof *images, CNN_BATCH, image_file)); step++) {
        for (size_t i = 0; i < count; i++)
            labels[i] = fgetc(label_file);
        cnn_score score;
        cnn_status status = cnn_train(model, images[0], labels, (int64_t)count, &score);
        if (status != CNN_OK)
            return status;
        printf("step %d  loss %.6f\n", step, score.loss);
    }
    return CNN_OK;
}

static cnn_status classify(cnn_model *model, const cnn_value *image) {
    float outputs[CNN_OUTPUTS];
    cnn_status status = cnn_predict(model, image, 1, outputs);
    if (status != CNN_OK)
        return status;
    int best = 0;
    for (int digit = 1; digit < CNN_OUTPUTS; digit++)
        best = outputs[digit] > outputs[best] ? digit : best;
    printf("the last batch starts with a %d\n", best);
    return CNN_OK;
}

int main(int argc, char **argv) {
    FILE *image_file = argc == 3 ? fopen(argv[1], "rb") : NULL;
    FILE *label_file = argc == 3 ? fopen(argv[2], "rb") : NULL;
    if (!image_file || !label_file || fseek(image_file, IMAGES_HEADER_BYTES, SEEK_SET) ||
        fseek(label_file, LABELS_HEADER_BYTES, SEEK_SET)) {
        fputs("usage: train IMAGES LABELS, which are plain IDX files\n", stderr);
        return 2;
    }

    cnn_options options = cnn_defaults();
    options.lr = 1e-3;
    cnn_model *model;
    int failed = cnn_create(&model, &options) || train(model, image_file, label_file) ||
                 classify(model, images[0]);
    if (failed)
        fprintf(stderr, "error: %s\n", cnn_error(model));
    cnn_destroy(model);
    fclose(image_file);
    fclose(label_file);
    return failed;
}
