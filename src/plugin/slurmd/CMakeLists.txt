add_folder(pinfold_slurmd daemon.cpp
           USES pinfold_host pinfold_rules)
