// examples/matvec.c and mlp.c by cuBLAS, and fft.c by cuFFT. Weights stay on the device.
#include "rival.cuh"

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cufft.h>

namespace
{

constexpr size_t WORKSPACE_BYTES = 32 << 20; // what cuBLAS recommends for Hopper

template <bool RELU> __global__ void move(const float4 *from, float4 *to, size_t vectors, Flag *flags)
{
    if (size_t i = thread_index(); i < vectors) {
        float4 v = from[i];
        to[i] = RELU ? float4{fmaxf(v.x, 0), fmaxf(v.y, 0), fmaxf(v.z, 0), fmaxf(v.w, 0)} : v;
    }
    raise_flag(flags, 1);
}

struct Layers {
    int count, rows, cols;
    bool relu;
    int weights; // its parameter; x and y follow
};

// The variant word `epilogue` has cuBLASLt apply the ReLU, in place of a kernel after each product.
class Dense : public Staged
{
    const Layers layers;
    const bool epilogue;
    float *weights, *vectors[2];
    void *workspace = on_device<char>(WORKSPACE_BYTES);
    cublasHandle_t blas;
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t w_layout, x_layout, y_layout;

    cublasLtMatrixLayout_t layout(int rows, int cols)
    {
        cublasLtMatrixLayout_t made;
        CHECK(cublasLtMatrixLayoutCreate(&made, CUDA_R_32F, rows, cols, rows));
        clean_ups.push_back([=] { cublasLtMatrixLayoutDestroy(made); });
        return made;
    }

    void describe_product()
    {
        const cublasOperation_t transpose = CUBLAS_OP_T;
        const cublasLtEpilogue_t relu = CUBLASLT_EPILOGUE_RELU;
        CHECK(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
        clean_ups.push_back([product = product] { cublasLtMatmulDescDestroy(product); });
        CHECK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &transpose, sizeof transpose));
        CHECK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_EPILOGUE, &relu, sizeof relu));
        w_layout = layout(layers.cols, layers.rows);
        x_layout = layout(layers.cols, 1);
        y_layout = layout(layers.rows, 1);
    }

    void multiply(const float *w, const float *x, float *y)
    {
        const float one = 1, zero = 0;
        if (epilogue)
            CHECK(cublasLtMatmul((cublasLtHandle_t)blas, product, &one, w, w_layout, x, x_layout, &zero, y, y_layout, y,
                                 y_layout, nullptr, workspace, WORKSPACE_BYTES, stream));
        else
            CHECK(cublasSgemv(blas, CUBLAS_OP_T, layers.cols, layers.rows, &one, w, layers.cols, x, 1, &zero, y, 1));
    }

    void pass(bool relu, const float *from, float *to, int count, Flag *flags)
    {
        auto kernel = relu ? move<true> : move<false>;
        kernel<<<chunks_in(count * sizeof(float)), THREADS, 0, stream>>>((const float4 *)from, (float4 *)to, count / 4,
                                                                         flags);
    }

    void compute(const float *in, float *out, Flag *flags) override
    {
        if (mapped) { // Every block of the product reads all of x, which must cross the link only once.
            pass(false, in, vectors[1], layers.cols, nullptr);
            in = vectors[1];
        }
        const bool relu_pass = layers.relu && !epilogue;
        for (int layer = 0; layer < layers.count; layer++) {
            const bool last = layer == layers.count - 1;
            const bool then_pass = relu_pass || (last && mapped);
            float *y = last && !then_pass ? out : vectors[layer % 2];
            multiply(weights + size_t(layer) * layers.rows * layers.cols, in, y);
            if (then_pass)
                pass(relu_pass, y, last ? out : y, layers.rows, last ? flags : nullptr);
            in = y;
        }
    }

  public:
    Dense(const Variant &variant, Layers layers, Args args)
        : Staged(variant, {layers.weights + 1, 1, layers.cols * sizeof(float)},
                 {layers.weights + 2, 1, layers.rows * sizeof(float)}),
          layers(layers), epilogue(variant.has("epilogue"))
    {
        weights = on_device<float>(size_t(layers.count) * layers.rows * layers.cols, args[layers.weights]);
        for (float *&vector : vectors)
            vector = on_device<float>(layers.rows + layers.cols);
        CHECK(cublasCreate(&blas));
        clean_ups.push_back([blas = blas] { cublasDestroy(blas); });
        CHECK(cublasSetStream(blas, stream));
        CHECK(cublasSetWorkspace(blas, workspace, WORKSPACE_BYTES));
        if (epilogue)
            describe_product();
    }
};

// cuFFT wants complex numbers, where fft.c has all the real parts and then all the imaginary ones.
__global__ void interleave(const float4 *parts, float4 *numbers, size_t vectors)
{
    if (size_t i = thread_index(); i < vectors) {
        float4 re = parts[i], im = parts[vectors + i];
        numbers[2 * i] = {re.x, im.x, re.y, im.y};
        numbers[2 * i + 1] = {re.z, im.z, re.w, im.w};
    }
}

__global__ void separate(const float4 *numbers, float4 *parts, size_t vectors, Flag *flags)
{
    if (size_t i = thread_index(); i < 2 * vectors) {
        float4 a = numbers[2 * (i % vectors)], b = numbers[2 * (i % vectors) + 1];
        parts[i] = i < vectors ? float4{a.x, a.z, b.x, b.z} : float4{a.y, a.w, b.y, b.w};
    }
    raise_flag(flags, 1);
}

class Fourier : public Staged
{
    enum { IN_RE = 3, RE = 5 };
    const size_t vectors = inputs.bytes_each / sizeof(float4);
    float4 *numbers = on_device<float4>(2 * vectors);
    cufftHandle plan;

    void compute(const float *in, float *out, Flag *flags) override
    {
        interleave<<<chunks_in(inputs.bytes_each), THREADS, 0, stream>>>((const float4 *)in, numbers, vectors);
        CHECK(cufftExecC2C(plan, (cufftComplex *)numbers, (cufftComplex *)numbers, CUFFT_FORWARD));
        separate<<<chunks_in(outputs.bytes()), THREADS, 0, stream>>>(numbers, (float4 *)out, vectors, flags);
    }

  public:
    Fourier(const Variant &variant, int n, int antennas)
        : Staged(variant, {IN_RE, 2, sizeof(float) * n * antennas}, {RE, 2, sizeof(float) * n * antennas})
    {
        CHECK(cufftPlanMany(&plan, 1, &n, &n, antennas, 1, &n, antennas, 1, CUFFT_C2C, antennas));
        clean_ups.push_back([plan = plan] { cufftDestroy(plan); });
        CHECK(cufftSetStream(plan, stream));
    }
};

} // namespace

std::unique_ptr<Rival> matvec_rival(const Variant &variant, Args args)
{
    return std::make_unique<Dense>(variant, Layers{1, int_at(args, 0), int_at(args, 1), false, 2}, args);
}

std::unique_ptr<Rival> mlp_rival(const Variant &variant, Args args)
{
    return std::make_unique<Dense>(variant, Layers{4, int_at(args, 0), int_at(args, 0), true, 1}, args);
}

std::unique_ptr<Rival> fft_rival(const Variant &variant, Args args)
{
    return std::make_unique<Fourier>(variant, int_at(args, 0), int_at(args, 1));
}
