#ifndef WEIR_INTERPOSER_NVIDIA_GPU_ID_H_
#define WEIR_INTERPOSER_NVIDIA_GPU_ID_H_

#include <span>
#include <string>

namespace weir::nvidia {

// A device's UUID as nvidia-smi writes it. It is the device's id under CUDA and OpenCL alike.
inline std::string GpuId(std::span<const char, 16> uuid) {
  std::string id = "GPU";
  for (size_t i = 0; i < uuid.size(); ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) id += '-';
    const auto byte = static_cast<unsigned char>(uuid[i]);
    id += "0123456789abcdef"[byte / 16];
    id += "0123456789abcdef"[byte % 16];
  }
  return id;
}

}  // namespace weir::nvidia

#endif  // WEIR_INTERPOSER_NVIDIA_GPU_ID_H_
