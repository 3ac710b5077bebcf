add_folder(pinfold_system affinity.cpp control_file.cpp device_tree.cpp environment.cpp hwloc.cpp hwloc_pci.cpp
           job_cgroups.cpp membership.cpp memory_policy.cpp nic_states.cpp process_files.cpp
           USES pinfold_model)

# What uses a ControlFile links one of these two.
add_library(pinfold_control_plain OBJECT control_file_plain.cpp)
target_link_libraries(pinfold_control_plain PUBLIC pinfold_system)
if(control_files STREQUAL libcgroup)
  add_library(pinfold_control_libcgroup OBJECT control_file_libcgroup.cpp)
  target_link_libraries(pinfold_control_libcgroup PUBLIC pinfold_system PkgConfig::libcgroup)
endif()
