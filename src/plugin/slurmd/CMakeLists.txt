add_folder(pinfold_slurmd daemon.cpp entry.cpp node_cores.cpp
           USES pinfold_cores pinfold_rules)
