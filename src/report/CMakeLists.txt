add_folder(pinfold_report binding.cpp log_lines.cpp
           USES pinfold_place)
