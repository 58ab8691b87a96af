// Softened gravity as a CUDA programmer would write it: the baseline of Throng's generated kernel.
// It is compiled with --use_fast_math. A body is its position and its mass.

constexpr int THREADS = 128;
constexpr int TARGETS = 4;

// Adds to `accelerations`, [n, 3]. Blocks along x take THREADS * TARGETS targets each, and blocks
// along y share out the tiles of sources. The number of bodies is a multiple of THREADS * TARGETS.
extern "C" __global__ void __launch_bounds__(THREADS)
gravity(const float4* __restrict__ bodies, float* __restrict__ accelerations, int n, float softening2) {
    __shared__ float4 tile[THREADS];
    const int first = blockIdx.x * THREADS * TARGETS + threadIdx.x;
    float4 own[TARGETS];
    float3 sum[TARGETS] = {};
#pragma unroll
    for (int t = 0; t < TARGETS; t++) own[t] = bodies[first + t * THREADS];

    for (int start = blockIdx.y * THREADS; start < n; start += gridDim.y * THREADS) {
        __syncthreads();
        tile[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
#pragma unroll 16
        for (int j = 0; j < THREADS; j++) {
            const float4 source = tile[j];
#pragma unroll
            for (int t = 0; t < TARGETS; t++) {
                const float dx = source.x - own[t].x, dy = source.y - own[t].y, dz = source.z - own[t].z;
                const float inverse = rsqrtf(fmaf(dz, dz, fmaf(dy, dy, fmaf(dx, dx, softening2))));
                const float pull = source.w * inverse * (inverse * inverse);
                sum[t].x += pull * dx;
                sum[t].y += pull * dy;
                sum[t].z += pull * dz;
            }
        }
    }
#pragma unroll
    for (int t = 0; t < TARGETS; t++) {
        float* row = accelerations + 3 * (first + t * THREADS);
        atomicAdd(row, sum[t].x);
        atomicAdd(row + 1, sum[t].y);
        atomicAdd(row + 2, sum[t].z);
    }
}
