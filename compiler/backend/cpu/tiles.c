// Register tiles and cache blocks.
#include "backend/cpu/algorithms.h"

#include <math.h>

Tile choose_tile(const CpuTarget *cpu, int64_t rows, int64_t columns, int lanes) {
    enum { MOST_ROWS = 8, MOST_VECTORS = 8, MULTIPLY_ADD_LATENCY = 4 };
    Tile best = {1, 1};
    double least = INFINITY;
    for (int r = 1; r <= MOST_ROWS; r++) {
        // A tile needs its sums, a row of the right operand, and one factor from the left.
        for (int v = 1; v <= MOST_VECTORS && r * v + (r > 1 ? v : 1) + 1 <= cpu->registers; v++) {
            double cycles = fmax(fmax(r * v, r + v) / 2, MULTIPLY_ADD_LATENCY);
            cycles += 0.1 * r + 0.25 * v; // the right operand comes from further away
            double cost =
                cycles * (double)(divide_up(rows, r) * divide_up(columns, (int64_t)v * lanes));
            if (cost < least) {
                least = cost;
                best = (Tile){r, v};
            }
        }
    }
    return best;
}

int even_block(int64_t total, int64_t most, int unit) {
    int64_t units = divide_up(total, unit), most_units = most > unit ? most / unit : 1;
    return (int)(divide_up(units, divide_up(units, most_units)) * unit);
}
