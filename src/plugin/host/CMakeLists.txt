add_folder(pinfold_host slurm_node.cpp surveying.cpp
           USES pinfold_fence pinfold_spool)
