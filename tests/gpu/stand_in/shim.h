// Runs CUDA source on the processor, for tests. A block's threads are fibres that take turns between barriers.
// It checks arithmetic, indices and barriers. It says nothing about speed, and is never a back end.
#include <setjmp.h>
#include <ucontext.h>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__ static
#define fabs __builtin_fabs
#define rint __builtin_rint
#define fma __builtin_fma
#define copysign __builtin_copysign
#define sqrt __builtin_sqrt
#define floor __builtin_floor

static struct { unsigned x, y; } threadIdx, blockIdx, gridDim;

namespace shim {
constexpr unsigned MOST_THREADS = 1024, STACK = 1 << 16;
static jmp_buf scheduler, fibres[MOST_THREADS];
static char stacks[MOST_THREADS][STACK];
static bool finished[MOST_THREADS];
static unsigned started;
static void (*body)(void **);
static void **arguments;

static void pause() {
    if (!_setjmp(fibres[threadIdx.x])) _longjmp(scheduler, 1);
}

static void fibre() {
    for (;;) {
        pause();
        body(arguments);
        finished[threadIdx.x] = true;
    }
}

static void start() {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks[threadIdx.x], 0, STACK};
    makecontext(&context, fibre, 0);
    if (!_setjmp(scheduler)) setcontext(&context);
}

static void resume() {
    if (!_setjmp(scheduler)) _longjmp(fibres[threadIdx.x], 1);
}

// False if some threads ended while others waited at a barrier.
static bool run_block(unsigned threads, bool backwards) {
    for (; started < threads; started++) threadIdx.x = started, start();
    for (;;) {
        unsigned done = 0;
        for (unsigned turn = 0; turn < threads; turn++) {
            threadIdx.x = backwards ? threads - 1 - turn : turn;
            finished[threadIdx.x] = false;
            resume();
            done += finished[threadIdx.x];
        }
        if (done) return done == threads;
    }
}

template <class T> constexpr char kind = '?';
template <class T> constexpr char kind<T *> = 'p';
template <> constexpr char kind<double> = 'd';
template <> constexpr char kind<long long> = 'q';

template <class... T> const char *kinds(void (*)(T...)) {
    static const char text[] = {kind<T>..., 0};
    return text;
}

template <class... T, unsigned long... I> void unpack(void (*kernel)(T...), void **given, std::index_sequence<I...>) {
    kernel(*static_cast<T *>(given[I])...);
}

template <class... T> void call(void (*kernel)(T...), void **given) {
    unpack(kernel, given, std::index_sequence_for<T...>());
}
}  // namespace shim

extern "C" bool shim_launch(
    void (*body)(void **), void **arguments, unsigned across, unsigned down, unsigned threads, bool backwards
) {
    shim::body = body, shim::arguments = arguments, gridDim = {across, down};
    for (unsigned long turn = 0, blocks = 1ul * across * down; turn < blocks; turn++) {
        const unsigned long block = backwards ? blocks - 1 - turn : turn;
        blockIdx = {unsigned(block % across), unsigned(block / across)};
        if (!shim::run_block(threads, backwards)) return false;
    }
    return true;
}

static void __syncthreads() { shim::pause(); }
static long long __double_as_longlong(double a) { return __builtin_bit_cast(long long, a); }
static double __longlong_as_double(long long a) { return __builtin_bit_cast(double, a); }
static void atomicAdd(double *total, double more) { *total += more; }

static double __shfl_xor_sync(unsigned, double own, int apart) {
    static double offered[shim::MOST_THREADS];
    offered[threadIdx.x] = own;
    __syncthreads();
    const double taken = offered[threadIdx.x ^ apart];
    __syncthreads();
    return taken;
}

#define SHIM_EXPORT(name, kernel) \
    extern "C" const char *kinds_of_##name() { return shim::kinds(kernel); } \
    extern "C" void body_of_##name(void **given) { shim::call(kernel, given); }
