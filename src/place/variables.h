// The environment variables that the words of --pinfold read or set.
#pragma once

#include <array>
#include <string>

namespace pinfold {

struct Variable {
  std::string name;
  std::string value;
};

// Slurm sets some of these, as Flags= in gres.conf says.
inline constexpr std::array kGpuVariables{"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK",
                                          "GPU_DEVICE_ORDINAL"};

inline constexpr const char* kUcxVariable = "UCX_NET_DEVICES";
inline constexpr const char* kVerbsVariable = "FI_VERBS_DEVICE_NAME";
inline constexpr const char* kCxiVariable = "FI_CXI_DEVICE_NAME";
inline constexpr const char* kEfaVariable = "FI_EFA_IFACE";
inline constexpr const char* kOmpThreadsVariable = "OMP_NUM_THREADS";
inline constexpr const char* kOmpPlacesVariable = "OMP_PLACES";
inline constexpr const char* kOmpBindVariable = "OMP_PROC_BIND";

// A value that the user has given to `theirs` stands, so pinfold does not set `ours`.
struct Precedence {
  const char* theirs;
  const char* ours;
};

inline constexpr std::array<Precedence, 12> kPrecedences{{
    {kUcxVariable, kUcxVariable},
    {kVerbsVariable, kVerbsVariable},
    {"FI_VERBS_IFACE", kVerbsVariable},
    {kCxiVariable, kCxiVariable},
    {kEfaVariable, kEfaVariable},
    {kOmpThreadsVariable, kOmpThreadsVariable},
    {kOmpPlacesVariable, kOmpPlacesVariable},
    {kOmpBindVariable, kOmpBindVariable},
    {"GOMP_CPU_AFFINITY", kOmpPlacesVariable},
    {"GOMP_CPU_AFFINITY", kOmpBindVariable},
    {"KMP_AFFINITY", kOmpPlacesVariable},
    {"KMP_AFFINITY", kOmpBindVariable},
}};

}  // namespace pinfold
