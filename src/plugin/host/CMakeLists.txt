add_folder(pinfold_host host.cpp spool.cpp
           USES pinfold_plan pinfold_system)
