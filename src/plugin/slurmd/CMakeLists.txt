add_folder(pinfold_slurmd daemon.cpp entry.cpp
           USES pinfold_host pinfold_rules)
