# cmake -S docs/examples -B examples -DCMAKE_PREFIX_PATH=WHERE_GRADCC_IS_INSTALLED
# cmake --build examples
cmake_minimum_required(VERSION 3.18)
project(examples LANGUAGES C CXX)

find_package(gradcc REQUIRED)
find_package(Threads REQUIRED)

gradcc_add_library(mlp MODEL ../../models/mnist_mlp.py OPENMP FILES)
gradcc_add_library(linear MODEL ../../models/fashion_linear.py)

add_executable(two_models two_models.cpp)
target_link_libraries(two_models PRIVATE mlp linear Threads::Threads)
