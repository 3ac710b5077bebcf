add_folder(pinfold_slurmconf conf_file.cpp hosts.cpp keys.cpp node_line.cpp release.cpp site.cpp
           USES pinfold_model pinfold_release ${SLURM_LIBRARY})
