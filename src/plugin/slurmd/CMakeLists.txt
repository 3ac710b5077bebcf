add_folder(pinfold_slurmd core_claims.cpp daemon.cpp entry.cpp
           USES pinfold_cores pinfold_rules)
