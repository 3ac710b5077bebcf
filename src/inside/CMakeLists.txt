add_folder(pinfold_inside resources.cpp
           USES pinfold_follow pinfold_spool)
