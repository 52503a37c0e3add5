// The OpenCL API as weir sees it: the Khronos headers, and the calls that they lack.

#ifndef WEIR_INTERPOSER_OPENCL_API_H_
#define WEIR_INTERPOSER_OPENCL_API_H_

#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS

#include <CL/cl_icd.h>

// Only the types of these are used. Where a newer header has one too, the compiler compares them.
extern "C" {

cl_command_buffer_khr clRemapCommandBufferKHR(cl_command_buffer_khr, cl_bool automatic, cl_uint,
                                              const cl_command_queue*, cl_uint,
                                              const cl_mutable_command_khr*,
                                              cl_mutable_command_khr*, cl_int*);
cl_int clEnqueueReadHostPipeINTEL(cl_command_queue, cl_program, const char*, cl_bool blocking,
                                  void*, size_t, cl_uint, const cl_event*, cl_event*);
cl_int clEnqueueWriteHostPipeINTEL(cl_command_queue, cl_program, const char*, cl_bool blocking,
                                   const void*, size_t, cl_uint, const cl_event*, cl_event*);

// Their header needs libva's.
decltype(clEnqueueAcquireGLObjects) clEnqueueAcquireVA_APIMediaSurfacesINTEL,
    clEnqueueReleaseVA_APIMediaSurfacesINTEL;

// NVIDIA and AMD ship these in headers of their own.
cl_mem clCreateBufferNV(cl_context, cl_mem_flags, cl_bitfield, size_t, void*, cl_int*);
decltype(clSVMAlloc) clSVMAllocAMD;
decltype(clSVMFree) clSVMFreeAMD;
decltype(clEnqueueSVMFree) clEnqueueSVMFreeAMD;
decltype(clEnqueueSVMMemcpy) clEnqueueSVMMemcpyAMD;
decltype(clEnqueueSVMMemFill) clEnqueueSVMMemFillAMD;
decltype(clEnqueueSVMMap) clEnqueueSVMMapAMD;
decltype(clEnqueueSVMUnmap) clEnqueueSVMUnmapAMD;
cl_int clEnqueueReadSsgFileAMD(cl_command_queue, cl_mem, cl_bool blocking, size_t, size_t,
                               void* file, size_t, cl_uint, const cl_event*, cl_event*);
decltype(clEnqueueReadSsgFileAMD) clEnqueueWriteSsgFileAMD;
}

#endif  // WEIR_INTERPOSER_OPENCL_API_H_
