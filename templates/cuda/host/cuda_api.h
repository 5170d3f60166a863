// The CUDA runtime, which the simulator also offers under this name. The host side calls:
//
//   cudaGetDeviceCount, cudaSetDevice, cudaGetDeviceProperties (name, major, minor,
//   multiProcessorCount, sharedMemPerBlockOptin), cudaDriverGetVersion, cudaRuntimeGetVersion,
//   cudaMemGetInfo, cudaGetErrorString, cudaGetLastError
//   cudaMalloc, cudaFree, cudaMallocHost, cudaFreeHost, cudaMemcpyAsync, cudaMemsetAsync
//   cudaStreamCreateWithFlags, cudaStreamSynchronize, cudaStreamWaitEvent, cudaStreamDestroy
//   cudaEventCreate, cudaEventRecord, cudaEventSynchronize, cudaEventElapsedTime, cudaEventDestroy
//   cudaFuncGetAttributes, cudaFuncSetAttribute and cudaLaunchKernel, on a typed kernel pointer
//   cudaStreamBeginCapture, cudaStreamEndCapture, cudaGraphInstantiate, cudaGraphLaunch,
//   cudaGraphDestroy, cudaGraphExecDestroy
#ifndef GRADCC_CUDA_HOST_CUDA_API_H
#define GRADCC_CUDA_HOST_CUDA_API_H

#include <cuda_runtime.h>

#endif
