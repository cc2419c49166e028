/* Looks for non-coherent loads, which may return what an address held earlier in the launch. */
#ifndef FAKE_CUDA_PTX_H
#define FAKE_CUDA_PTX_H

/* Such a load is safe from a constant table, or from a bound array that the kernel never writes. Returns the line of
 * the first other one, or NULL. It cuts `ptx` into lines. */
const char *ptx_find_stale_load(char *ptx);

#endif
