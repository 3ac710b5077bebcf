add_folder(pinfold_host slurm_node.cpp spool.cpp
           USES pinfold_plan pinfold_spool)
