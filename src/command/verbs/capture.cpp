// pinfold capture
#include "command/target/capture_format.h"
#include "command/verbs/verbs.h"

namespace pinfold {

ExitStatus run_capture(const Arguments& arguments) {
  const TargetNode target = load_target_with_slurmctld(arguments.sources);
  const auto files = save_capture(target, arguments.directory);
  const std::string caution = message(
      "Read it before you share it: the configs name your hosts, addresses, accounts and paths, and the "
      "topology has this host's name, kernel, model and serial numbers.");
  if (arguments.json) {
    print_json({{"directory", arguments.directory},
                {"format", kCaptureFormat},
                {"files", files},
                {"sensitive", caution}});
  } else {
    print_line(message("saved {} in {}", join(files, ", "), arguments.directory));
    print_line(caution, Tint::yellow);
  }
  return kClean;
}

}  // namespace pinfold
