// Every OpenCL call that weir hooks, with its shape from shapes.h or memory_shapes.h. A call that
// takes a queue and is not here must be in tests/opencl/harmless.toml, with the reason.

#ifndef WEIR_INTERPOSER_OPENCL_CALLS_H_
#define WEIR_INTERPOSER_OPENCL_CALLS_H_

// clang-format off

// A loader exports these, and has them in the table that it gives to a layer.
#define WEIR_OPENCL_CORE(ROW)                                                          \
  /* Launches */                                                                       \
  ROW(clEnqueueNDRangeKernel, Launches)                                                \
  ROW(clEnqueueTask, Launches)                                                         \
  ROW(clEnqueueNativeKernel, Launches)                                                 \
  /* Buffers and images */                                                             \
  ROW(clEnqueueReadBuffer, MayBlock<2>)                                                \
  ROW(clEnqueueReadBufferRect, MayBlock<2>)                                            \
  ROW(clEnqueueReadImage, MayBlock<2>)                                                 \
  ROW(clEnqueueWriteBuffer, MayBlock<2>)                                               \
  ROW(clEnqueueWriteBufferRect, MayBlock<2>)                                           \
  ROW(clEnqueueWriteImage, MayBlock<2>)                                                \
  ROW(clEnqueueMapBuffer, MayBlock<2>)                                                 \
  ROW(clEnqueueMapImage, MayBlock<2>)                                                  \
  ROW(clEnqueueUnmapMemObject, Transfers)                                              \
  ROW(clEnqueueCopyBuffer, Transfers)                                                  \
  ROW(clEnqueueCopyBufferRect, Transfers)                                              \
  ROW(clEnqueueCopyBufferToImage, Transfers)                                           \
  ROW(clEnqueueCopyImage, Transfers)                                                   \
  ROW(clEnqueueCopyImageToBuffer, Transfers)                                           \
  ROW(clEnqueueFillBuffer, Transfers)                                                  \
  ROW(clEnqueueFillImage, Transfers)                                                   \
  ROW(clEnqueueMigrateMemObjects, Transfers)                                           \
  ROW(clEnqueueAcquireGLObjects, Transfers)                                            \
  ROW(clEnqueueReleaseGLObjects, Transfers)                                            \
  ROW(clEnqueueAcquireEGLObjectsKHR, Transfers)                                        \
  ROW(clEnqueueReleaseEGLObjectsKHR, Transfers)                                        \
  /* Shared virtual memory */                                                          \
  ROW(clEnqueueSVMMemcpy, MayBlock<1>)                                                 \
  ROW(clEnqueueSVMMap, MayBlock<1>)                                                    \
  ROW(clEnqueueSVMUnmap, Transfers)                                                    \
  ROW(clEnqueueSVMMemFill, Transfers)                                                  \
  ROW(clEnqueueSVMMigrateMem, Transfers)                                               \
  ROW(clEnqueueSVMFree, EnqueuesFree)                                                  \
  /* Order */                                                                          \
  ROW(clEnqueueMarkerWithWaitList, Submits<CommandKind::kMarker>)                      \
  ROW(clEnqueueBarrierWithWaitList, Submits<CommandKind::kBarrier>)                    \
  ROW(clEnqueueMarker, OldMarker)                                                      \
  ROW(clEnqueueBarrier, OldBarrier)                                                    \
  ROW(clEnqueueWaitForEvents, OldBarrier)                                              \
  ROW(clFinish, Awaits)                                                                \
  ROW(clWaitForEvents, Awaits)                                                         \
  ROW(clSetUserEventStatus, Advances)                                                  \
  ROW(clSetEventCallback, CallsBack)                                                   \
  ROW(clSetMemObjectDestructorCallback, CallsBack)                                     \
  /* Lifetimes */                                                                      \
  ROW(clCreateContext, CreatesContext)                                                 \
  ROW(clCreateContextFromType, CreatesContextByType)                                   \
  ROW(clCreateCommandQueue, CreatesQueue)                                              \
  ROW(clCreateCommandQueueWithProperties, CreatesQueue)                                \
  ROW(clSetCommandQueueProperty, ChangesQueue)                                         \
  ROW(clRetainCommandQueue, Retains)                                                   \
  ROW(clReleaseCommandQueue, ReleasesObject)                                           \
  ROW(clReleaseContext, ReleasesObject)                                                \
  ROW(clReleaseKernel, ReleasesObject)                                                 \
  ROW(clReleaseMemObject, ReleasesObject)                                              \
  ROW(clReleaseProgram, ReleasesObject)                                                \
  ROW(clReleaseSampler, ReleasesObject)                                                \
  ROW(clBuildProgram, Builds)                                                          \
  ROW(clCompileProgram, Builds)                                                        \
  ROW(clGetCommandQueueInfo, QueriesObject<CL_QUEUE_REFERENCE_COUNT>)                  \
  ROW(clGetContextInfo, QueriesObject<CL_CONTEXT_REFERENCE_COUNT>)                     \
  ROW(clGetEventInfo, QueriesObject<CL_EVENT_REFERENCE_COUNT>)                         \
  ROW(clGetKernelInfo, QueriesObject<CL_KERNEL_REFERENCE_COUNT>)                       \
  ROW(clGetMemObjectInfo, QueriesObject<CL_MEM_REFERENCE_COUNT>)                       \
  ROW(clGetProgramInfo, QueriesObject<CL_PROGRAM_REFERENCE_COUNT>)                     \
  ROW(clGetSamplerInfo, QueriesObject<CL_SAMPLER_REFERENCE_COUNT>)                     \
  /* Memory */                                                                         \
  ROW(clCreateBuffer, AllocatesBuffer<1, 2>)                                                    \
  ROW(clCreateBufferWithProperties, AllocatesBuffer<2, 3>)                                      \
  ROW(clCreateImage, AllocatesObject)                                                  \
  ROW(clCreateImage2D, AllocatesObject)                                                \
  ROW(clCreateImage3D, AllocatesObject)                                                \
  ROW(clCreateImageWithProperties, AllocatesObject)                                    \
  ROW(clCreatePipe, AllocatesObject)                                                   \
  ROW(clSVMAlloc, Allocates<2>)                                                        \
  ROW(clSVMFree, Frees)                                                                \
  ROW(clGetDeviceInfo, ShowsLimit)                                                     \
  /* Discovery */                                                                      \
  ROW(clGetPlatformIDs, ListsPlatforms)                                                \
  ROW(clGetDeviceIDs, ListsDevices)                                                    \
  ROW(clGetExtensionFunctionAddress, FindsExtension)                                   \
  ROW(clGetExtensionFunctionAddressForPlatform, FindsExtension)

// A program asks a platform for these by name.
#define WEIR_OPENCL_EXTENSIONS(ROW)                                                    \
  /* Command buffers */                                                                \
  ROW(clEnqueueCommandBufferKHR, Replays)                                              \
  ROW(clCreateCommandBufferKHR, CreatesCommandBuffer<0>)                               \
  ROW(clRemapCommandBufferKHR, CreatesCommandBuffer<2>)                                \
  ROW(clRetainCommandBufferKHR, Retains)                                               \
  ROW(clReleaseCommandBufferKHR, ReleasesObject)                                       \
  ROW(clGetCommandBufferInfoKHR, QueriesObject<CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR>) \
  /* Other Khronos extensions */                                                       \
  ROW(clCreateCommandQueueWithPropertiesKHR, CreatesQueue)                             \
  ROW(clEnqueueWaitSemaphoresKHR, Transfers)                                           \
  ROW(clEnqueueSignalSemaphoresKHR, Transfers)                                         \
  ROW(clReleaseSemaphoreKHR, ReleasesObject)                                           \
  ROW(clGetSemaphoreInfoKHR, QueriesObject<CL_SEMAPHORE_REFERENCE_COUNT_KHR>)          \
  ROW(clEnqueueAcquireExternalMemObjectsKHR, Transfers)                                \
  ROW(clEnqueueReleaseExternalMemObjectsKHR, Transfers)                                \
  ROW(clEnqueueMigrateMemObjectEXT, Transfers)                                         \
  /* Intel */                                                                          \
  ROW(clEnqueueMemcpyINTEL, MayBlock<1>)                                               \
  ROW(clEnqueueMemFillINTEL, Transfers)                                                \
  ROW(clEnqueueMemsetINTEL, Transfers)                                                 \
  ROW(clEnqueueMemAdviseINTEL, Transfers)                                              \
  ROW(clEnqueueMigrateMemINTEL, Transfers)                                             \
  ROW(clEnqueueReadHostPipeINTEL, MayBlock<3>)                                         \
  ROW(clEnqueueWriteHostPipeINTEL, MayBlock<3>)                                        \
  ROW(clEnqueueAcquireVA_APIMediaSurfacesINTEL, Transfers)                             \
  ROW(clEnqueueReleaseVA_APIMediaSurfacesINTEL, Transfers)                             \
  ROW(clCreateBufferWithPropertiesINTEL, AllocatesBuffer<2, 3>)                                 \
  ROW(clDeviceMemAllocINTEL, Allocates<3, 1>)                                          \
  ROW(clSharedMemAllocINTEL, Allocates<3, 1>)                                          \
  ROW(clMemFreeINTEL, Frees)                                                           \
  ROW(clMemBlockingFreeINTEL, Frees)                                                   \
  /* NVIDIA */                                                                         \
  ROW(clCreateBufferNV, AllocatesBuffer<1, 3>)                                                  \
  /* Arm */                                                                            \
  ROW(clEnqueueSVMMemcpyARM, MayBlock<1>)                                              \
  ROW(clEnqueueSVMMapARM, MayBlock<1>)                                                 \
  ROW(clEnqueueSVMUnmapARM, Transfers)                                                 \
  ROW(clEnqueueSVMMemFillARM, Transfers)                                               \
  ROW(clEnqueueSVMFreeARM, EnqueuesFree)                                               \
  ROW(clSVMAllocARM, Allocates<2>)                                                     \
  ROW(clSVMFreeARM, Frees)                                                             \
  /* Imagination */                                                                    \
  ROW(clEnqueueAcquireGrallocObjectsIMG, Transfers)                                    \
  ROW(clEnqueueReleaseGrallocObjectsIMG, Transfers)                                    \
  ROW(clEnqueueGenerateMipmapIMG, Transfers)                                           \
  /* AMD */                                                                            \
  ROW(clSVMAllocAMD, Allocates<2>)                                                     \
  ROW(clSVMFreeAMD, Frees)                                                             \
  ROW(clEnqueueSVMMemcpyAMD, MayBlock<1>)                                              \
  ROW(clEnqueueSVMMapAMD, MayBlock<1>)                                                 \
  ROW(clEnqueueSVMUnmapAMD, Transfers)                                                 \
  ROW(clEnqueueSVMMemFillAMD, Transfers)                                               \
  ROW(clEnqueueSVMFreeAMD, EnqueuesFree)                                               \
  ROW(clEnqueueReadSsgFileAMD, MayBlock<2>)                                            \
  ROW(clEnqueueWriteSsgFileAMD, MayBlock<2>)

// clang-format on

#endif  // WEIR_INTERPOSER_OPENCL_CALLS_H_
