add_folder(pinfold_live allocation.cpp child.cpp device_probe.cpp facts.cpp plugin_version.cpp processes.cpp running.cpp slurmctld.cpp
           USES pinfold_slurmconf pinfold_rules pinfold_system PkgConfig::libelf)
target_compile_definitions(pinfold_live PRIVATE DEFAULT_PLUGIN_DIR="${SLURM_DEFAULT_PLUGIN_DIR}")
