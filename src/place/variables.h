// The environment variables that the options of --pinfold read or set.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pinfold {

struct Variable {
  std::string name;
  std::string value;
};

// Null where it is not among them.
const Variable* find_variable(std::span<const Variable> variables, std::string_view name);

// Slurm sets some of these, as Flags= in gres.conf says.
inline constexpr const char* kCudaVariable = "CUDA_VISIBLE_DEVICES";
inline constexpr const char* kRocrVariable = "ROCR_VISIBLE_DEVICES";
inline constexpr const char* kLevelZeroVariable = "ZE_AFFINITY_MASK";
inline constexpr const char* kOpenClVariable = "GPU_DEVICE_ORDINAL";
inline constexpr std::array kGpuVariables{kCudaVariable, kRocrVariable, kLevelZeroVariable, kOpenClVariable};
// "0,1,2" for three GPUs.
std::string first_numbers(std::size_t count);

inline constexpr const char* kHipVariable = "HIP_VISIBLE_DEVICES";
inline constexpr const char* kTilesVariable = "ZE_FLAT_DEVICE_HIERARCHY";
inline constexpr const char* kUcxVariable = "UCX_NET_DEVICES";
inline constexpr const char* kUcxTransportsVariable = "UCX_TLS";
inline constexpr const char* kVerbsVariable = "FI_VERBS_DEVICE_NAME";
inline constexpr const char* kCxiVariable = "FI_CXI_DEVICE_NAME";
inline constexpr const char* kEfaVariable = "FI_EFA_IFACE";
inline constexpr const char* kOpxVariable = "FI_OPX_HFI_SELECT";
inline constexpr const char* kOmpThreadsVariable = "OMP_NUM_THREADS";
inline constexpr const char* kOmpPlacesVariable = "OMP_PLACES";
inline constexpr const char* kOmpBindVariable = "OMP_PROC_BIND";

// Gives a variable of some environment, or null.
using LookUpVariable = std::function<const char*(const char* name)>;

// Those of kGpuVariables that are set.
std::vector<Variable> gpu_variables_in(const LookUpVariable& look_up);
// The variables that pinfold set for an outer step, and that the user has not changed since.
std::vector<Variable> inherited_variables(const LookUpVariable& look_up);
// The variables by which the user has chosen something that pinfold could set. Inherited ones are left out.
std::vector<Variable> users_variables(const LookUpVariable& look_up);
// Whether one of those keeps pinfold from setting this variable.
bool user_has_chosen(std::span<const Variable> users, std::string_view name);

// PINFOLD_SET_VARIABLE, for a task that is given these.
Variable record_of(std::span<const Variable> variables);

}  // namespace pinfold
