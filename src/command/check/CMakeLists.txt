add_folder(pinfold_check checker.cpp
           USES pinfold_subject)
