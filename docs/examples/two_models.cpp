// Two models in one program, each on a thread of its own. CMakeLists.txt builds it.
#include "linear.h"
#include "mlp.h"

#include <future>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <vector>

// Pictures in which the bright row is the class.
struct Stripes {
    static constexpr int count = 500, side = 28;
    std::vector<uint8_t> images = std::vector<uint8_t>(count * side * side);
    std::vector<int32_t> labels = std::vector<int32_t>(count);

    Stripes() {
        for (int i = 0; i < count; i++) {
            labels[i] = i % 10;
            std::fill_n(images.begin() + (i * side + labels[i]) * side, side, 255);
        }
    }
};

constexpr int epochs = 10;

static double train_mlp(const Stripes &data) {
    mlp_model *created;
    mlp_status status = mlp_create(&created, nullptr);
    std::unique_ptr<mlp_model, decltype(&mlp_destroy)> model(created, mlp_destroy);
    mlp_score score;
    for (int epoch = 0; !status && epoch < epochs; epoch++)
        status = mlp_train(model.get(), data.images.data(), data.labels.data(), data.count, &score);
    if (status || mlp_save(model.get(), "mlp.safetensors"))
        throw std::runtime_error(mlp_error(model.get()));
    return score.accuracy;
}

// Its cosine schedule spans the whole run, so it must be told how long that is.
static double train_linear(const Stripes &data) {
    linear_options options = linear_defaults();
    options.epochs = epochs;
    options.train_samples = data.count;
    linear_model *created;
    bool failed = linear_create(&created, &options);
    std::unique_ptr<linear_model, decltype(&linear_destroy)> model(created, linear_destroy);
    linear_score score;
    for (int epoch = 0; !failed && epoch < epochs; epoch++)
        failed =
            linear_train(model.get(), data.images.data(), data.labels.data(), data.count, &score) ||
            linear_end_epoch(model.get(), score.loss);
    if (failed)
        throw std::runtime_error(linear_error(model.get()));
    return score.accuracy;
}

int main() try {
    const Stripes data;
    auto mlp = std::async(std::launch::async, train_mlp, std::cref(data));
    auto linear = std::async(std::launch::async, train_linear, std::cref(data));
    std::cout << "accuracy: mlp " << mlp.get() << ", linear " << linear.get() << '\n';
} catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
