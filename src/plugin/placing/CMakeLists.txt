add_folder(pinfold_placing gather_request.cpp placed_step.cpp
           USES pinfold_task pinfold_inside)
