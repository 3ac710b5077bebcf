add_folder(pinfold_report advice.cpp binding.cpp log_lines.cpp
           USES pinfold_place)
