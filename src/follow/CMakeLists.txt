add_folder(pinfold_follow follower.cpp new_processes.cpp process_tree.cpp self_binding.cpp
           USES pinfold_report pinfold_system)
