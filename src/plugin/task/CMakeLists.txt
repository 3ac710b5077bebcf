add_folder(pinfold_task proof.cpp verdict.cpp
           USES pinfold_host)
