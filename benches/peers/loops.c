/* The C peers: plain loops that the compiler vectorises and OpenMP spreads over the cores.
 *
 * `bodies` is four rows of n numbers (x, y, z and mass), so that every load is contiguous. */
#include <stddef.h>
#include <stdint.h>
#include <tgmath.h>

typedef SCALAR scalar;

/* Writes an n x 3 array of accelerations. */
void accelerations(ptrdiff_t n, const scalar *restrict bodies, double softening,
                   scalar *restrict result) {
    const scalar *xs = bodies, *ys = xs + n, *zs = ys + n, *masses = zs + n;
    const scalar softening2 = softening * softening;
#pragma omp parallel for schedule(static)
    for (ptrdiff_t target = 0; target < n; target++) {
        const scalar x = xs[target], y = ys[target], z = zs[target];
        scalar sum_x = 0, sum_y = 0, sum_z = 0;
#pragma omp simd reduction(+ : sum_x, sum_y, sum_z)
        for (ptrdiff_t source = 0; source < n; source++) {
            const scalar u = xs[source] - x, v = ys[source] - y, w = zs[source] - z;
            const scalar nearness = 1 / sqrt(u * u + v * v + w * w + softening2);
            const scalar pull = masses[source] * nearness * nearness * nearness;
            sum_x += pull * u;
            sum_y += pull * v;
            sum_z += pull * w;
        }
        scalar *row = result + 3 * target;
        row[0] = sum_x;
        row[1] = sum_y;
        row[2] = sum_z;
    }
}

/* Writes n sums of mass * exp(-r^2). */
void bell_sums(ptrdiff_t n, const scalar *restrict bodies, scalar *restrict result) {
    const scalar *xs = bodies, *ys = xs + n, *zs = ys + n, *masses = zs + n;
    /* Far pairs add nothing, but would send libm's vector exp to its scalar fallback. */
    const scalar farthest2 = 60;
#pragma omp parallel for schedule(static)
    for (ptrdiff_t target = 0; target < n; target++) {
        const scalar x = xs[target], y = ys[target], z = zs[target];
        scalar total = 0;
#pragma omp simd reduction(+ : total)
        for (ptrdiff_t source = 0; source < n; source++) {
            const scalar u = xs[source] - x, v = ys[source] - y, w = zs[source] - z;
            total += masses[source] * exp(-fmin(u * u + v * v + w * w, farthest2));
        }
        result[target] = total;
    }
}

typedef struct {
    uint32_t w0, w1, w2, w3;
} Block;

/* Philox4x32-10 with the key (1, 0). */
static inline Block philox(uint32_t counter) {
    const uint32_t m0 = 0xD2511F53, m1 = 0xCD9E8D57, weyl0 = 0x9E3779B9, weyl1 = 0xBB67AE85;
    Block block = {counter, 0, 0, 0};
    /* The caller's loop is vectorised only if this one is gone. */
#pragma GCC unroll 10
    for (uint32_t turn = 0; turn < 10; turn++) {
        /* A separate product for each half lets the compiler stay in 32-bit lanes. */
        block = (Block){
            (uint32_t)((uint64_t)m1 * block.w2 >> 32) ^ block.w1 ^ (1 + turn * weyl0),
            m1 * block.w2,
            (uint32_t)((uint64_t)m0 * block.w0 >> 32) ^ block.w3 ^ (turn * weyl1),
            m0 * block.w0,
        };
    }
    return block;
}

/* The square of a uniform number in [0, 1). AVX2 converts only signed integers to floats. */
static inline float uniform_squared(uint32_t word) {
    const float uniform = (float)(int32_t)(word >> 8) / (1 << 24);
    return uniform * uniform;
}

static inline uint32_t block_hits(uint32_t counter) {
    const Block block = philox(counter);
    return (uniform_squared(block.w0) + uniform_squared(block.w1) <= 1) +
           (uniform_squared(block.w2) + uniform_squared(block.w3) <= 1);
}

/* Draws an even number of points in the unit square, and counts those within 1 of the origin. */
uint32_t count_hits(uint32_t points) {
    uint32_t count = 0;
#pragma omp parallel for simd reduction(+ : count)
    for (uint32_t counter = 0; counter < points / 2; counter++) {
        count += block_hits(counter);
    }
    return count;
}
