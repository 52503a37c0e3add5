// The OpenCL calls that only the profiler has an interest in, with their shapes from
// opencl_shapes.h. It also sees those of interposer/opencl/calls.h. tests/profile/test_headers.py
// checks the lists against the Khronos headers.

#ifndef WEIR_INTERPOSER_PROFILE_OPENCL_CALLS_H_
#define WEIR_INTERPOSER_PROFILE_OPENCL_CALLS_H_

// clang-format off

// The rest of the dispatch table in its own order, but for Direct3D.
#define WEIR_OPENCL_OTHER_CORE(ROW)                   \
  ROW(clGetPlatformInfo, ForwardsQuery)               \
  ROW(clRetainContext, Forwards)                      \
  ROW(clRetainMemObject, Forwards)                    \
  ROW(clGetSupportedImageFormats, Forwards)           \
  ROW(clGetImageInfo, ForwardsQuery)                  \
  ROW(clCreateSampler, Forwards)                      \
  ROW(clRetainSampler, Forwards)                      \
  ROW(clCreateProgramWithSource, Forwards)            \
  ROW(clCreateProgramWithBinary, Forwards)            \
  ROW(clRetainProgram, Forwards)                      \
  ROW(clUnloadCompiler, Forwards)                     \
  ROW(clGetProgramBuildInfo, ForwardsQuery)           \
  ROW(clCreateKernel, Forwards)                       \
  ROW(clCreateKernelsInProgram, Forwards)             \
  ROW(clRetainKernel, Forwards)                       \
  ROW(clSetKernelArg, Forwards)                       \
  ROW(clGetKernelWorkGroupInfo, ForwardsQuery)        \
  ROW(clRetainEvent, Forwards)                        \
  ROW(clReleaseEvent, Forwards)                       \
  ROW(clGetEventProfilingInfo, QueriesEventTimes)     \
  ROW(clFlush, Forwards)                              \
  ROW(clCreateFromGLBuffer, Forwards)                 \
  ROW(clCreateFromGLTexture2D, Forwards)              \
  ROW(clCreateFromGLTexture3D, Forwards)              \
  ROW(clCreateFromGLRenderbuffer, Forwards)           \
  ROW(clGetGLObjectInfo, ForwardsQuery)               \
  ROW(clGetGLTextureInfo, ForwardsQuery)              \
  ROW(clGetGLContextInfoKHR, ForwardsQuery)           \
  ROW(clCreateSubBuffer, Forwards)                    \
  ROW(clCreateUserEvent, Forwards)                    \
  ROW(clCreateSubDevicesEXT, Forwards)                \
  ROW(clRetainDeviceEXT, Forwards)                    \
  ROW(clReleaseDeviceEXT, Forwards)                   \
  ROW(clCreateEventFromGLsyncKHR, Forwards)           \
  ROW(clCreateSubDevices, Forwards)                   \
  ROW(clRetainDevice, Forwards)                       \
  ROW(clReleaseDevice, Forwards)                      \
  ROW(clCreateProgramWithBuiltInKernels, Forwards)    \
  ROW(clLinkProgram, Forwards)                        \
  ROW(clUnloadPlatformCompiler, Forwards)             \
  ROW(clGetKernelArgInfo, ForwardsQuery)              \
  ROW(clCreateFromGLTexture, Forwards)                \
  ROW(clCreateFromEGLImageKHR, Forwards)              \
  ROW(clCreateEventFromEGLSyncKHR, Forwards)          \
  ROW(clGetPipeInfo, ForwardsQuery)                   \
  ROW(clCreateSamplerWithProperties, Forwards)        \
  ROW(clSetKernelArgSVMPointer, Forwards)             \
  ROW(clSetKernelExecInfo, Forwards)                  \
  ROW(clGetKernelSubGroupInfoKHR, ForwardsQuery)      \
  ROW(clCloneKernel, Forwards)                        \
  ROW(clCreateProgramWithIL, Forwards)                \
  ROW(clGetDeviceAndHostTimer, Forwards)              \
  ROW(clGetHostTimer, Forwards)                       \
  ROW(clGetKernelSubGroupInfo, ForwardsQuery)         \
  ROW(clSetDefaultDeviceCommandQueue, Forwards)       \
  ROW(clSetProgramReleaseCallback, Forwards)          \
  ROW(clSetProgramSpecializationConstant, Forwards)   \
  ROW(clSetContextDestructorCallback, Forwards)

// Extensions that the scheduler has no interest in.
#define WEIR_OPENCL_OTHER_EXTENSIONS(ROW)             \
  ROW(clCommandNDRangeKernelKHR, Forwards)            \
  ROW(clCreateAcceleratorINTEL, Forwards)             \
  ROW(clCreateProgramWithILKHR, Forwards)             \
  ROW(clCreateSemaphoreWithPropertiesKHR, Forwards)   \
  ROW(clFinalizeCommandBufferKHR, Forwards)           \
  ROW(clGetAcceleratorInfoINTEL, ForwardsQuery)       \
  ROW(clGetDeviceImageInfoQCOM, ForwardsQuery)        \
  ROW(clGetImageRequirementsInfoEXT, ForwardsQuery)   \
  ROW(clGetKernelSuggestedLocalWorkSizeKHR, Forwards) \
  ROW(clGetMemAllocInfoINTEL, ForwardsQuery)          \
  ROW(clGetMutableCommandInfoKHR, ForwardsQuery)      \
  ROW(clGetSemaphoreHandleForTypeKHR, Forwards)       \
  ROW(clGetSupportedGLTextureFormatsINTEL, Forwards)  \
  ROW(clHostMemAllocINTEL, Forwards)                  \
  ROW(clImportMemoryARM, Forwards)                    \
  ROW(clReleaseAcceleratorINTEL, Forwards)            \
  ROW(clRetainAcceleratorINTEL, Forwards)             \
  ROW(clRetainSemaphoreKHR, Forwards)                 \
  ROW(clSetKernelArgMemPointerINTEL, Forwards)        \
  ROW(clSetKernelArgSVMPointerARM, Forwards)          \
  ROW(clSetKernelExecInfoARM, Forwards)               \
  ROW(clTerminateContextKHR, Forwards)

// Extensions whose parameters differ among drivers, or that older headers lack, each with the most
// parameters that it has had. They are passed on as whole registers, which suits every version.
#define WEIR_OPENCL_UNTYPED_EXTENSIONS(ROW)           \
  ROW(clCommandBarrierWithWaitListKHR, 7)             \
  ROW(clCommandCopyBufferKHR, 12)                     \
  ROW(clCommandCopyBufferRectKHR, 16)                 \
  ROW(clCommandCopyBufferToImageKHR, 12)              \
  ROW(clCommandCopyImageKHR, 12)                      \
  ROW(clCommandCopyImageToBufferKHR, 12)              \
  ROW(clCommandFillBufferKHR, 12)                     \
  ROW(clCommandFillImageKHR, 11)                      \
  ROW(clCommandSVMMemcpyKHR, 10)                      \
  ROW(clCommandSVMMemFillKHR, 11)                     \
  ROW(clUpdateMutableCommandsKHR, 4)                  \
  ROW(clCancelCommandsIMG, 2)                         \
  ROW(clGetICDLoaderInfoOCLICD, 4)                    \
  ROW(clReImportSemaphoreSyncFdKHR, 3)                \
  ROW(clSetContentSizeBufferPoCL, 2)                  \
  ROW(clSetKernelArgDevicePointerEXT, 3)              \
  ROW(clSetPerfHintQCOM, 2)

// clang-format on

#endif  // WEIR_INTERPOSER_PROFILE_OPENCL_CALLS_H_
