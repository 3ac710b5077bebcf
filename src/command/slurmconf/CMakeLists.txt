add_folder(pinfold_slurmconf cluster.cpp conf_file.cpp essence.cpp gres_conf.cpp hosts.cpp keys.cpp line.cpp
           node_line.cpp plugstack.cpp release.cpp configured_node.cpp vocabulary.cpp
           USES pinfold_rules pinfold_spool pinfold_release ${SLURM_LIBRARY})
