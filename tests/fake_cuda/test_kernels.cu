/* Right and wrong kernels for fake_cuda_test.c. Each runs as 4 blocks and counts its wrong answers in data[0]. */
#define KERNEL(name)             \
    static void name(int *data); \
    FAKE_KERNEL(name, 1024)      \
    static void name(int *data)
#define EXPECT(condition) ((condition) ? 0 : atomicAdd(data, 1))

static void pass_to_next_warp(int *data, bool with_barrier)
{
    __shared__ int fixed[1024];
    int *dynamic = (int *)fake_here()->dynamic_shared;
    EXPECT(fixed[threadIdx.x] == 0x7ff5a5a5 && dynamic[threadIdx.x] == 0x7ff5a5a5);
    __syncthreads();
    fixed[threadIdx.x] = dynamic[threadIdx.x] = blockIdx.x;
    if (with_barrier)
        __syncthreads();
    const int earlier = threadIdx.x < 32 ? threadIdx.x : threadIdx.x - 32;
    const int from_fixed = fixed[earlier], from_dynamic = dynamic[earlier];
    __nanosleep(1);
    EXPECT(fixed[earlier] == blockIdx.x && from_fixed == blockIdx.x && from_dynamic == blockIdx.x);
}

KERNEL(with_barrier)
{
    pass_to_next_warp(data, true);
}

KERNEL(without_barrier)
{
    pass_to_next_warp(data, false);
}

KERNEL(collectives)
{
    const int lane = threadIdx.x % 32;
    const unsigned half = 0xffffu << (lane & 16);
    double sum = lane;
    for (int step = lane < 16 ? 8 : 4; step; step /= 2)
        sum += __shfl_xor_sync(half, sum, step);
    EXPECT(sum == (lane < 16 ? 120 : lane < 24 ? 156 : 220));
    EXPECT(__shfl_sync(~0u, -1ll - lane, 3, 8) == -4 - (lane & 24));
    EXPECT(__shfl_down_sync(~0u, (float)lane, 1) == (lane < 31 ? lane + 1 : 31));
    EXPECT(__ballot_sync(half, lane % 2) == (0xaaaaaaaa & half));
    EXPECT(__syncthreads_or(threadIdx.x == 77) && !__syncthreads_or(0));
    EXPECT(__byte_perm(0x33221100, 0x77665544, 0x7150) == 0x77115500);
    if (threadIdx.x >= 64 && threadIdx.x < 192)
        __barrier_sync_count(1 + threadIdx.x / 128, 64);
}

KERNEL(lock_and_grid_barrier)
{
    while (atomicCAS(&data[1], 0, 1))
        ;
    const int before = __ldcg(&data[2]);
    data[2] = before + 1;
    atomicExch(&data[1], 0);
    while (__ldcg(&data[2]) != 4096)
        __nanosleep(1);
}

KERNEL(lane_never_comes)
{
    if (threadIdx.x == 5)
        __syncthreads();
    else
        __syncwarp();
}

KERNEL(different_barriers)
{
    __barrier_sync(threadIdx.x / 512);
}

KERNEL(mixed_barriers)
{
    if (threadIdx.x < 32)
        __syncthreads();
    else
        __syncthreads_or(0);
}

KERNEL(endless_spin)
{
    while (!__ldcg(data))
        __nanosleep(1);
}

KERNEL(past_the_end)
{
    data[64] = 1;
}

KERNEL(past_shared_memory)
{
    fake_here()->dynamic_shared[4096] = 1;
}

KERNEL(misaligned)
{
    *(float4 *)(data + 1) = {1, 2, 3, 4};
}
