# shellcheck shell=bash
# Installs what pins.sh lists, and exports where it is. Sourced from the root of the checkout.

source tools/pins.sh
source tools/cache.sh
source tools/host.sh
source tools/debian.sh
source tools/libraries.sh

# Exports the folders that third_party/repositories.bzl reads.
setup_build() {
  prepare_host
  WEIR_TOOLCHAIN=$(conda_env toolchain)
  WEIR_PROTOC=$(conda_env protoc)
  WEIR_LIBRARIES=$(cached libraries make_libraries "$WEIR_TOOLCHAIN" "$debian_release" \
    "${debian_shipped[*]}" "${debian_test_libraries[*]}" "${debian_sources[*]}")
  export WEIR_TOOLCHAIN WEIR_PROTOC WEIR_LIBRARIES
  export WEIR_CUDA_ROOT=$WEIR_TOOLCHAIN/targets/x86_64-linux WEIR_OPENCL_HEADERS=$WEIR_TOOLCHAIN/include/CL
}

setup_lint() {
  WEIR_LINT=$(conda_env lint)
  export WEIR_LINT
}

make_loader() { cp -L "$2/lib/libOpenCL.so.1" "$1"; }

# The host's OpenCL loader may be missing, or too old to know layers.
setup_opencl_loader() {
  LD_LIBRARY_PATH=$(cached loader make_loader "$WEIR_TOOLCHAIN")${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  export LD_LIBRARY_PATH
}

# Adds PoCL to the host's OpenCL drivers. The demo takes a GPU before a CPU.
setup_demo() {
  [[ ! ${OCL_ICD_VENDORS:-} ]] || return 0
  local pocl
  pocl=$(conda_env pocl3)
  setup_opencl_loader
  # PoCL runs a linker.
  # shellcheck disable=SC2031 # make_libraries has a PATH of its own
  export PATH=$PATH:$WEIR_TOOLCHAIN/bin
  export OCL_ICD_VENDORS=$PWD/build/vendors
  rm -rf "$OCL_ICD_VENDORS"
  mkdir -p "$OCL_ICD_VENDORS"
  [[ ! -d /etc/OpenCL/vendors ]] || find -L /etc/OpenCL/vendors -name '*.icd' -type f -exec cp -t "$OCL_ICD_VENDORS" {} +
  # This replaces the host's PoCL, since two cannot share a process.
  cp "$pocl/etc/OpenCL/vendors/pocl.icd" "$OCL_ICD_VENDORS"
}

# Puts the tests' Python and programs first on PATH, and exports the folders that they read.
setup_test() {
  WEIR_TEST_TOOLS=$(conda_env test)
  WEIR_POCL3=$(conda_env pocl3)
  WEIR_POCL7=$(conda_env pocl7)
  WEIR_RPM=$(conda_env rpm)
  WEIR_DEBIAN=$(cached debian make_debian_programs "$debian_release" "${debian_programs[*]}" "${debian_files[*]}")
  export WEIR_TEST_TOOLS WEIR_POCL3 WEIR_POCL7 WEIR_RPM WEIR_DEBIAN
  export PATH=$WEIR_TEST_TOOLS/bin:$WEIR_DEBIAN/commands:$WEIR_TOOLCHAIN/bin:$PATH PYTHONNOUSERSITE=1
  setup_opencl_loader
}
