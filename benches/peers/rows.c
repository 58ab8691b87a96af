/* The C peers of rows.py: a plain loop for options, and loops that are rearranged by hand for SIMD. */
#include <math.h>

static inline float normal_cdf(float d) {
    float k = 1 / (1 + 0.2316419f * fabsf(d));
    float p = k * (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
    float tail = 0.3989422804f * expf(-0.5f * d * d) * p;
    return d > 0 ? 1 - tail : tail;
}

void options(long n, const float *spot, const float *strike, const float *years, float *call) {
    const float rate = 0.02f, volatility = 0.3f;
#pragma omp parallel for simd
    for (long i = 0; i < n; i++) {
        float spread = volatility * sqrtf(years[i]);
        float d = (logf(spot[i] / strike[i]) + (rate + volatility * volatility / 2) * years[i]) / spread;
        call[i] = spot[i] * normal_cdf(d) - strike[i] * expf(-rate * years[i]) * normal_cdf(d - spread);
    }
}

/* Four vectors at a time hide the latency of a step. `n` is a multiple of their lanes. */
#ifdef __AVX512F__
enum { WIDTH = 16, VECTORS = 4 };
#else
enum { WIDTH = 8, VECTORS = 4 };
#endif
typedef float floats __attribute__((vector_size(4 * WIDTH), aligned(4)));
typedef int ints __attribute__((vector_size(4 * WIDTH), aligned(4)));

void mandelbrot_lanes(long n, const floats *re, const floats *im, ints *count) {
#pragma omp parallel for schedule(dynamic, 128)
    for (long i = 0; i < n / WIDTH; i += VECTORS) {
        floats x[VECTORS] = {0}, y[VECTORS] = {0};
        ints k[VECTORS] = {0};
        for (int round = 0, any = 1; round < 256 / 8 && any; round++) {
            ints alive = {0};
            for (int step = 0; step < 8; step++)
                for (int v = 0; v < VECTORS; v++) {
                    floats yy = y[v] * y[v];
                    /* Compared as unsigned bits, so that a lane that overflowed to NaN stays out. */
                    ints inside = ((ints)(x[v] * x[v] + yy) & 0x7fffffff) <= 0x40800000;
                    k[v] -= inside;
                    if (step == 7) alive |= inside;
                    y[v] = (x[v] + x[v]) * y[v] + im[i + v];
                    x[v] = x[v] * x[v] + (re[i + v] - yy);
                }
            any = 0;
            for (int lane = 0; lane < WIDTH; lane++) any |= alive[lane];
        }
        for (int v = 0; v < VECTORS; v++) count[i + v] = k[v];
    }
}

static inline void rk4(float *px, float *py, float *pz, float rho) {
    const float h = 0.001f, beta = 8.0f / 3, x = *px, y = *py, z = *pz;
    float x1 = 10 * (y - x), y1 = x * (rho - z) - y, z1 = x * y - beta * z;
    float a = x + h / 2 * x1, b = y + h / 2 * y1, c = z + h / 2 * z1;
    float x2 = 10 * (b - a), y2 = a * (rho - c) - b, z2 = a * b - beta * c;
    a = x + h / 2 * x2, b = y + h / 2 * y2, c = z + h / 2 * z2;
    float x3 = 10 * (b - a), y3 = a * (rho - c) - b, z3 = a * b - beta * c;
    a = x + h * x3, b = y + h * y3, c = z + h * z3;
    float x4 = 10 * (b - a), y4 = a * (rho - c) - b, z4 = a * b - beta * c;
    *px = x + h / 6 * (x1 + 2 * (x2 + x3) + x4);
    *py = y + h / 6 * (y1 + 2 * (y2 + y3) + y4);
    *pz = z + h / 6 * (z1 + 2 * (z2 + z3) + z4);
}

/* `n` is a multiple of BLOCK. */
enum { BLOCK = 160 };

void lorenz_lanes(long n, const float *restrict rho, float *restrict end) {
#pragma omp parallel for
    for (long i = 0; i < n; i += BLOCK) {
        float x[BLOCK], y[BLOCK] = {0}, z[BLOCK] = {0};
        for (int j = 0; j < BLOCK; j++) x[j] = 1;
        for (int step = 0; step < 1000; step++)
#pragma omp simd
            for (int j = 0; j < BLOCK; j++) rk4(x + j, y + j, z + j, rho[i + j]);
        for (int j = 0; j < BLOCK; j++) end[i + j] = x[j], end[n + i + j] = y[j], end[2 * n + i + j] = z[j];
    }
}
