// Sums and variances of columns: in a thread, over a block, over several blocks, and taken by the
// stage that makes the values.
#ifndef GRADCC_KERNELS_TOTALS_CUH
#define GRADCC_KERNELS_TOTALS_CUH

#include "team.cuh"

#include <type_traits>

// A total of some vectors is FIELDS vectors itself. They are all zero for none.
struct Sum {
    static constexpr int FIELDS = 1;
    vec fields[FIELDS] = {0};

    static METHOD Sum of(vec x) {
        return {{x}};
    }
    METHOD void merge(Sum other) {
        fields[0] = fields[0] + other.fields[0];
    }
    template <class Store> METHOD void report(Store store) const {
        store(fields[0]);
    }
};

// Squares are of distances from the mean so far (Chan, Golub and LeVeque's update), so nothing
// cancels when the mean is large.
struct Moments {
    enum { MEAN, SQUARES, COUNT };
    static constexpr int FIELDS = 3;
    vec fields[FIELDS] = {0, 0, 0};

    static METHOD Moments of(vec x) {
        return {{x, 0, 1}};
    }
    METHOD void merge(Moments other) {
        float own = fields[COUNT][0], count = own + other.fields[COUNT][0];
        float share = other.fields[COUNT][0] / fmaxf(count, 1);
        vec distance = other.fields[MEAN] - fields[MEAN];
        fields[MEAN] = fields[MEAN] + distance * share;
        fields[SQUARES] =
            fields[SQUARES] + other.fields[SQUARES] + distance * (distance * (own * share));
        fields[COUNT] = count;
    }
    // The variance, and the mean.
    template <class Store> METHOD void report(Store store) {
        store(fields[SQUARES] / fields[COUNT][0], fields[MEAN]);
    }
};

template <bool VARIANCE> using TotalFor = std::conditional_t<VARIANCE, Moments, Sum>;

// The total whose field i is field(i).
template <class Total, class Field> INLINE Total total_from(Field field) {
    Total total;
    UNROLL
    for (int i = 0; i < Total::FIELDS; i++)
        total.fields[i] = field(i);
    return total;
}

// Its fields are `pitch` apart.
template <class Total> INLINE void store_total(float *to, unsigned pitch, Total total, int lanes) {
    UNROLL
    for (int i = 0; i < Total::FIELDS; i++)
        vec_store(to + i * pitch, total.fields[i], lanes);
}

// Shared memory that block_total needs.
enum { TOTALS_BYTES = THREADS * sizeof(Moments) };

// The first ACROSS threads each get the total over every ACROSS-th thread of the block. It takes
// over the start of shared memory.
template <int ACROSS, class Total> INLINE Total block_total(Total total, int lanes) {
    constexpr int TEAM = ACROSS < WARP ? (int)WARP : ACROSS;
    UNROLL
    for (int distance = WARP / 2; distance >= ACROSS; distance /= 2) {
        Total other = total;
        UNROLL
        for (vec &field : other.fields) {
            UNROLL
            for (int lane = 0; lane < lanes; lane++)
                field[lane] = shuffle_xor(field[lane], distance);
        }
        total.merge(other);
    }
    float *own = (float *)shared_memory() + thread_index() * lanes;
    block_barrier();
    store_total(own, THREADS * lanes, total, lanes);
    block_barrier();
    if (thread_index() < ACROSS) {
        UNROLL
        for (int thread = TEAM; thread < THREADS; thread += TEAM)
            total.merge(total_from<Total>(
                [&](int i) { return vec_load(own + (i * THREADS + thread) * lanes, lanes); }));
    }
    return total;
}

// A block that walks down a strip of ACROSS vectors, with SHARES - 1 others. Neighbouring blocks
// take neighbouring strips.
template <int COLUMNS, int ACROSS_, int RUN = COLUMNS> struct Strip {
    static constexpr unsigned LANES = LANES_FOR(RUN), ACROSS = ACROSS_, DOWN = THREADS / ACROSS;
    static constexpr unsigned WIDE = ACROSS * LANES, COUNT = DIVIDE_UP(COLUMNS, WIDE);
    unsigned share, result; // a result is a row of totals
    unsigned index;         // among the strips of all results
    unsigned down, col;     // of this thread

    METHOD Strip(Band band, unsigned shares)
        : share(band.block / COUNT % shares), result(band.block / COUNT / shares),
          index(result * COUNT + band.block % COUNT), down(thread_index() / ACROSS),
          col(band.block % COUNT * WIDE + thread_index() % ACROSS * LANES) {
    }
};

// Merges the threads' totals, and then those of SPLITS blocks, in the last of them. True in the
// threads that end with their column's whole totals.
template <int SPLITS, class S, class Total, int COUNT>
INLINE bool finish_strip(S strip, Total (&totals)[COUNT], Split split) {
    constexpr unsigned PITCH = Total::FIELDS * S::WIDE;
    auto part = [&](unsigned share, int n) {
        return split.parts + ((strip.index * SPLITS + share) * COUNT + n) * PITCH +
               strip.col % S::WIDE;
    };
    UNROLL
    for (int n = 0; n < COUNT; n++) {
        totals[n] = block_total<S::ACROSS>(totals[n], S::LANES);
        if (SPLITS > 1 && strip.down == 0)
            store_total(part(strip.share, n), S::WIDE, totals[n], S::LANES);
    }
    if (SPLITS > 1) {
        if (!is_last_block(split.tickets + strip.index, SPLITS))
            return false;
        UNROLL
        for (int n = 0; n < COUNT; n++) {
            Total total;
            for (unsigned share = strip.down; share < SPLITS; share += S::DOWN)
                total.merge(total_from<Total>([&](int i) {
                    return vec_load_coherent(part(share, n) + i * S::WIDE, S::LANES);
                }));
            totals[n] = block_total<S::ACROSS>(total, S::LANES);
        }
    }
    return strip.down == 0;
}

// Totals each column over load(place) for `depth` rows, once for each of `results`, and reports it
// to store(place, ...). A thread has LOADS in flight.
template <int COLUMNS, int ACROSS, int SPLITS, int LOADS, class Load, class Store>
INLINE void total_columns(Band band, Split split, unsigned results, unsigned depth, Load load,
                          Store store) {
    using Total = decltype(load(Place{}));
    using S = Strip<COLUMNS, ACROSS>;
    constexpr unsigned STRIDE = SPLITS * S::DOWN;
    S strip(band, SPLITS);
    if (strip.result >= results)
        return;
    Total totals[1];
    // Past the end, the last row is read and dropped: a branch would keep loads from overlapping.
    NO_UNROLL
    for (unsigned first = strip.share * S::DOWN + strip.down; first < depth && strip.col < COLUMNS;
         first += LOADS * STRIDE) {
        Total loaded[LOADS];
        UNROLL
        for (unsigned n = 0; n < LOADS; n++) {
            unsigned k = first + n * STRIDE;
            Total one = load(Place{strip.result * depth + min(k, depth - 1), strip.col, S::LANES});
            loaded[n] = total_from<Total>(
                [&](int i) { return vec_select(ivec(k < depth), one.fields[i], vec(0)); });
        }
        UNROLL
        for (Total one : loaded)
            totals[0].merge(one);
    }
    if (finish_strip<SPLITS>(strip, totals, split) && strip.col < COLUMNS)
        totals[0].report([&](auto... values) {
            store(Place{strip.result, strip.col, S::LANES}, values...);
        });
}

// What the blocks of one stage leave for another to finish: how many totals each column has, which
// depends on the variant and the batch, and then those.
template <class Total, int COLUMNS> struct Subtotals {
    float *memory;

    METHOD unsigned &count() const {
        return *(unsigned *)memory;
    }
    METHOD float *at(Place place) const {
        return memory + WARP + ((size_t)place.row * Total::FIELDS * COLUMNS + place.col);
    }
};

// A rider is the first half of a later stage's total. A thread that has stored a vector calls
// add(place), and keeps to one column; the rider's hook then finds the vector in a register or in
// cache. At the end, all threads of the block call leave.
struct NoRiders {
    METHOD void add(Place) {
    }
    template <int ACROSS> METHOD void leave(Place, unsigned, bool) const {
    }
};

template <class Total, int COLUMNS, class Load, class Others> struct Rider {
    Load load;
    Subtotals<Total, COLUMNS> subtotals;
    Others others;
    Total total = {};

    METHOD void add(Place at) {
        total.merge(Total::of(load(at)));
        others.add(at);
    }
    // The block's subtotals are row at.row of `count`. This thread's column may not exist.
    template <int ACROSS> METHOD void leave(Place at, unsigned count, bool exists) const {
        Total whole = block_total<ACROSS>(total, at.lanes);
        if (thread_index() < ACROSS && exists) {
            store_total(subtotals.at(at), COLUMNS, whole, at.lanes);
            if (at.row == 0 && at.col == 0)
                subtotals.count() = count;
        }
        others.template leave<ACROSS>(at, count, exists);
    }
};

// Calls work(place) for each vector of a matrix. No vector crosses a multiple of RUN. Neighbouring
// threads get neighbouring vectors; with riders, in strips of eight.
template <int COLUMNS, int RUN = COLUMNS, class Riders, class Work>
INLINE void for_each_place(Band band, unsigned rows, const Riders &riders, Work work) {
    constexpr unsigned LANES = LANES_FOR(RUN), VECTORS = COLUMNS / LANES;
    if constexpr (std::is_same_v<Riders, NoRiders>) {
        NO_UNROLL
        for (unsigned task = band.block * THREADS + thread_index(); task < rows * VECTORS;
             task += band.blocks * THREADS)
            work(Place{task / VECTORS, task % VECTORS * LANES, LANES});
    } else {
        using S = Strip<COLUMNS, 8, RUN>;
        unsigned shares = band.blocks / S::COUNT;
        S strip(band, shares);
        NO_UNROLL
        for (unsigned row = strip.share * S::DOWN + strip.down; row < rows && strip.col < COLUMNS;
             row += shares * S::DOWN)
            work(Place{row, strip.col, LANES});
        riders.template leave<S::ACROSS>(Place{strip.share, strip.col, LANES}, shares,
                                         strip.col < COLUMNS);
    }
}

#endif
