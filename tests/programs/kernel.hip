#ifdef WITHOUT_HEADERS
// These declarations replace HIP's headers when clang is too new to compile the installed ones.
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, struct ihipStream_t*);
#define __global__ __attribute__((global))
#else
#include <hip/hip_runtime.h>
#endif

__global__ void answer(int* result) { *result = 42; }

int main() { return 0; }
