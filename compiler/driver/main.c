#include "driver/commands.h"

int main(int argc, char **argv) {
    return run_command_line(argc > 0 ? argv + 1 : argv);
}
