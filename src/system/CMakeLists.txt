add_folder(pinfold_system control_file_libcgroup.cpp device_tree.cpp hwloc.cpp membership.cpp root.cpp survey.cpp
           USES pinfold_model PkgConfig::libcgroup)
