add_folder(pinfold_target capture_facts.cpp capture_format.cpp device_list.cpp dynamic_node.cpp gres_lines.cpp
           guessed_locations.cpp host_facts.cpp plugin_version.cpp target_node.cpp topology_source.cpp
           USES pinfold_slurmctld PkgConfig::libelf nlohmann_json::nlohmann_json)
target_compile_definitions(pinfold_target PRIVATE SLURM_PREFIX="${SLURM_PREFIX}"
                                                  DEFAULT_PLUGIN_DIR="${SLURM_DEFAULT_PLUGIN_DIR}")
