// The OpenCL calls that `weir profile --calls` logs, together with those of
// interposer/opencl/calls.h. tests/profile/test_headers.py checks the lists against the Khronos
// headers.

#ifndef WEIR_INTERPOSER_PROFILE_OPENCL_CALLS_H_
#define WEIR_INTERPOSER_PROFILE_OPENCL_CALLS_H_

// clang-format off

// The whole dispatch table in its own order, but for Direct3D.
#define WEIR_OPENCL_DISPATCH(ROW)               \
  ROW(clGetPlatformIDs)                         \
  ROW(clGetPlatformInfo)                        \
  ROW(clGetDeviceIDs)                           \
  ROW(clGetDeviceInfo)                          \
  ROW(clCreateContext)                          \
  ROW(clCreateContextFromType)                  \
  ROW(clRetainContext)                          \
  ROW(clReleaseContext)                         \
  ROW(clGetContextInfo)                         \
  ROW(clCreateCommandQueue)                     \
  ROW(clRetainCommandQueue)                     \
  ROW(clReleaseCommandQueue)                    \
  ROW(clGetCommandQueueInfo)                    \
  ROW(clSetCommandQueueProperty)                \
  ROW(clCreateBuffer)                           \
  ROW(clCreateImage2D)                          \
  ROW(clCreateImage3D)                          \
  ROW(clRetainMemObject)                        \
  ROW(clReleaseMemObject)                       \
  ROW(clGetSupportedImageFormats)               \
  ROW(clGetMemObjectInfo)                       \
  ROW(clGetImageInfo)                           \
  ROW(clCreateSampler)                          \
  ROW(clRetainSampler)                          \
  ROW(clReleaseSampler)                         \
  ROW(clGetSamplerInfo)                         \
  ROW(clCreateProgramWithSource)                \
  ROW(clCreateProgramWithBinary)                \
  ROW(clRetainProgram)                          \
  ROW(clReleaseProgram)                         \
  ROW(clBuildProgram)                           \
  ROW(clUnloadCompiler)                         \
  ROW(clGetProgramInfo)                         \
  ROW(clGetProgramBuildInfo)                    \
  ROW(clCreateKernel)                           \
  ROW(clCreateKernelsInProgram)                 \
  ROW(clRetainKernel)                           \
  ROW(clReleaseKernel)                          \
  ROW(clSetKernelArg)                           \
  ROW(clGetKernelInfo)                          \
  ROW(clGetKernelWorkGroupInfo)                 \
  ROW(clWaitForEvents)                          \
  ROW(clGetEventInfo)                           \
  ROW(clRetainEvent)                            \
  ROW(clReleaseEvent)                           \
  ROW(clGetEventProfilingInfo)                  \
  ROW(clFlush)                                  \
  ROW(clFinish)                                 \
  ROW(clEnqueueReadBuffer)                      \
  ROW(clEnqueueWriteBuffer)                     \
  ROW(clEnqueueCopyBuffer)                      \
  ROW(clEnqueueReadImage)                       \
  ROW(clEnqueueWriteImage)                      \
  ROW(clEnqueueCopyImage)                       \
  ROW(clEnqueueCopyImageToBuffer)               \
  ROW(clEnqueueCopyBufferToImage)               \
  ROW(clEnqueueMapBuffer)                       \
  ROW(clEnqueueMapImage)                        \
  ROW(clEnqueueUnmapMemObject)                  \
  ROW(clEnqueueNDRangeKernel)                   \
  ROW(clEnqueueTask)                            \
  ROW(clEnqueueNativeKernel)                    \
  ROW(clEnqueueMarker)                          \
  ROW(clEnqueueWaitForEvents)                   \
  ROW(clEnqueueBarrier)                         \
  ROW(clGetExtensionFunctionAddress)            \
  ROW(clCreateFromGLBuffer)                     \
  ROW(clCreateFromGLTexture2D)                  \
  ROW(clCreateFromGLTexture3D)                  \
  ROW(clCreateFromGLRenderbuffer)               \
  ROW(clGetGLObjectInfo)                        \
  ROW(clGetGLTextureInfo)                       \
  ROW(clEnqueueAcquireGLObjects)                \
  ROW(clEnqueueReleaseGLObjects)                \
  ROW(clGetGLContextInfoKHR)                    \
  ROW(clSetEventCallback)                       \
  ROW(clCreateSubBuffer)                        \
  ROW(clSetMemObjectDestructorCallback)         \
  ROW(clCreateUserEvent)                        \
  ROW(clSetUserEventStatus)                     \
  ROW(clEnqueueReadBufferRect)                  \
  ROW(clEnqueueWriteBufferRect)                 \
  ROW(clEnqueueCopyBufferRect)                  \
  ROW(clCreateSubDevicesEXT)                    \
  ROW(clRetainDeviceEXT)                        \
  ROW(clReleaseDeviceEXT)                       \
  ROW(clCreateEventFromGLsyncKHR)               \
  ROW(clCreateSubDevices)                       \
  ROW(clRetainDevice)                           \
  ROW(clReleaseDevice)                          \
  ROW(clCreateImage)                            \
  ROW(clCreateProgramWithBuiltInKernels)        \
  ROW(clCompileProgram)                         \
  ROW(clLinkProgram)                            \
  ROW(clUnloadPlatformCompiler)                 \
  ROW(clGetKernelArgInfo)                       \
  ROW(clEnqueueFillBuffer)                      \
  ROW(clEnqueueFillImage)                       \
  ROW(clEnqueueMigrateMemObjects)               \
  ROW(clEnqueueMarkerWithWaitList)              \
  ROW(clEnqueueBarrierWithWaitList)             \
  ROW(clGetExtensionFunctionAddressForPlatform) \
  ROW(clCreateFromGLTexture)                    \
  ROW(clCreateFromEGLImageKHR)                  \
  ROW(clEnqueueAcquireEGLObjectsKHR)            \
  ROW(clEnqueueReleaseEGLObjectsKHR)            \
  ROW(clCreateEventFromEGLSyncKHR)              \
  ROW(clCreateCommandQueueWithProperties)       \
  ROW(clCreatePipe)                             \
  ROW(clGetPipeInfo)                            \
  ROW(clSVMAlloc)                               \
  ROW(clSVMFree)                                \
  ROW(clEnqueueSVMFree)                         \
  ROW(clEnqueueSVMMemcpy)                       \
  ROW(clEnqueueSVMMemFill)                      \
  ROW(clEnqueueSVMMap)                          \
  ROW(clEnqueueSVMUnmap)                        \
  ROW(clCreateSamplerWithProperties)            \
  ROW(clSetKernelArgSVMPointer)                 \
  ROW(clSetKernelExecInfo)                      \
  ROW(clGetKernelSubGroupInfoKHR)               \
  ROW(clCloneKernel)                            \
  ROW(clCreateProgramWithIL)                    \
  ROW(clEnqueueSVMMigrateMem)                   \
  ROW(clGetDeviceAndHostTimer)                  \
  ROW(clGetHostTimer)                           \
  ROW(clGetKernelSubGroupInfo)                  \
  ROW(clSetDefaultDeviceCommandQueue)           \
  ROW(clSetProgramReleaseCallback)              \
  ROW(clSetProgramSpecializationConstant)       \
  ROW(clCreateBufferWithProperties)             \
  ROW(clCreateImageWithProperties)              \
  ROW(clSetContextDestructorCallback)

// Extensions that the scheduler has no interest in.
#define WEIR_OPENCL_OTHER_EXTENSIONS(ROW)   \
  ROW(clCommandNDRangeKernelKHR)            \
  ROW(clCreateAcceleratorINTEL)             \
  ROW(clCreateProgramWithILKHR)             \
  ROW(clCreateSemaphoreWithPropertiesKHR)   \
  ROW(clFinalizeCommandBufferKHR)           \
  ROW(clGetAcceleratorInfoINTEL)            \
  ROW(clGetDeviceImageInfoQCOM)             \
  ROW(clGetImageRequirementsInfoEXT)        \
  ROW(clGetKernelSuggestedLocalWorkSizeKHR) \
  ROW(clGetMemAllocInfoINTEL)               \
  ROW(clGetMutableCommandInfoKHR)           \
  ROW(clGetSemaphoreHandleForTypeKHR)       \
  ROW(clGetSupportedGLTextureFormatsINTEL)  \
  ROW(clHostMemAllocINTEL)                  \
  ROW(clImportMemoryARM)                    \
  ROW(clReleaseAcceleratorINTEL)            \
  ROW(clRetainAcceleratorINTEL)             \
  ROW(clRetainSemaphoreKHR)                 \
  ROW(clSetKernelArgMemPointerINTEL)        \
  ROW(clSetKernelArgSVMPointerARM)          \
  ROW(clSetKernelExecInfoARM)               \
  ROW(clTerminateContextKHR)

// Extensions whose parameters differ among drivers, or that older headers lack, each with the most
// parameters that it has had. They are passed on as whole registers, which suits every version.
#define WEIR_OPENCL_UNTYPED_EXTENSIONS(ROW) \
  ROW(clCommandBarrierWithWaitListKHR, 7)   \
  ROW(clCommandCopyBufferKHR, 12)           \
  ROW(clCommandCopyBufferRectKHR, 16)       \
  ROW(clCommandCopyBufferToImageKHR, 12)    \
  ROW(clCommandCopyImageKHR, 12)            \
  ROW(clCommandCopyImageToBufferKHR, 12)    \
  ROW(clCommandFillBufferKHR, 12)           \
  ROW(clCommandFillImageKHR, 11)            \
  ROW(clCommandSVMMemcpyKHR, 10)            \
  ROW(clCommandSVMMemFillKHR, 11)           \
  ROW(clUpdateMutableCommandsKHR, 4)        \
  ROW(clCancelCommandsIMG, 2)               \
  ROW(clGetICDLoaderInfoOCLICD, 4)          \
  ROW(clReImportSemaphoreSyncFdKHR, 3)      \
  ROW(clSetContentSizeBufferPoCL, 2)        \
  ROW(clSetKernelArgDevicePointerEXT, 3)    \
  ROW(clSetPerfHintQCOM, 2)

// clang-format on

#endif  // WEIR_INTERPOSER_PROFILE_OPENCL_CALLS_H_
