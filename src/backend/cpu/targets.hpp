// Comes before any header of Highway. On x86 the kernels are compiled for AVX-512, AVX2 and the baseline. They keep
// vectors in structs, which rules out the targets whose width is only known at run time.
#pragma once

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
