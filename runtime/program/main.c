#include "runtime/program/program.h"

int main(int argc, char **argv) {
    return gc_program_main(&gc_model, argc, argv);
}
