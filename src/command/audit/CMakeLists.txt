add_folder(pinfold_audit gather.cpp judge.cpp notes.cpp report.cpp nearness.cpp shares.cpp
           USES pinfold_jobs pinfold_target pinfold_report)
