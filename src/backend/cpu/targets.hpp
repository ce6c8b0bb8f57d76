// Comes before any header of Highway. On x86 the kernels are compiled for AVX-512, AVX2 and the baseline.
#pragma once

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4)
