// pinfold map
#include <algorithm>

#include "command/audit/audit.h"
#include "command/slurmctld/slurmctld.h"
#include "command/target/gres_lines.h"
#include "command/verbs/verbs.h"

namespace pinfold {
namespace {

// The cores of one package that share a NUMA node.
struct Domain {
  std::size_t package;
  std::optional<unsigned> numa_node;
  CoreSet cores;
};

CpuSet cpus_of_core(const Machine& machine, Core core) {
  CpuSet cpus;
  for (const Cpu cpu : machine.cpus_of(core)) cpus.add(cpu);
  return cpus;
}

std::vector<Domain> domains_of(const Machine& machine) {
  const Topology& topology = machine.topology();
  std::vector<Domain> domains;
  for (const Core core : machine.all_cores()) {
    if (machine.cpus_of(core).empty()) continue;
    const CellKey cell = topology.cell_of(machine.cpus_of(core).front());
    std::optional<unsigned> numa_node;
    if (cell.numa_node < topology.numa_nodes.size()) numa_node = topology.numa_nodes[cell.numa_node].id;
    if (domains.empty() || domains.back().package != cell.package || domains.back().numa_node != numa_node) {
      domains.push_back({cell.package, numa_node, {}});
    }
    domains.back().cores.add(core);
  }
  return domains;
}

// Slurm's devices, then the GPUs that Slurm does not know. A topology does not say which file a GPU has.
std::vector<GresDevice> shown_devices(const TargetNode& target, const Machine& machine) {
  const bool knows_files = !target.facts.topology_only;
  std::vector<GresDevice> devices;
  if (knows_files) devices = target.devices(machine);
  for (const PciGpu& gpu : unlisted_gpus(target.facts.gpus, devices)) {
    const auto add = [&](const std::string& file) {
      devices.push_back({knows_files ? file : "", {}, "gpu", 0, {}, gpu.location});
    };
    add(gpu.file);
    std::ranges::for_each(gpu.partition_files, add);
  }
  return devices;
}

using Holdings = std::vector<Holding>;

// slurmctld is asked only where there are jobs.
Holdings running_jobs(TargetNode& target) {
  if (!target.configured || find_holdings(target).empty()) return {};
  target.facts.slurmctld = ask_slurmctld(target.slurm_conf, target.configured->node);
  return find_holdings(target);
}

std::vector<std::uint32_t> jobs_on(const Holdings& holdings, Core core) {
  std::vector<std::uint32_t> jobs;
  for (const Holding& holding : holdings) {
    if (holding.cores.has(core)) jobs.push_back(holding.job);
  }
  return jobs;
}

std::vector<std::uint32_t> jobs_on(const Holdings& holdings, const GresDevice& device) {
  std::vector<std::uint32_t> jobs;
  for (const Holding& holding : holdings) {
    if (std::ranges::count(holding.device_files, device.path) > 0) jobs.push_back(holding.job);
  }
  return jobs;
}

std::string device_text(const Machine& machine, const GresDevice& device, const Holdings& holdings) {
  std::string text = device.name + (device.path.empty() ? "" : " " + device.path);
  if (!device.location.pci.empty()) text += " at PCI " + device.location.pci;
  const CoreSet beside = machine.cores_of(device.location.cpus);
  if (!beside.empty()) text += ", beside " + numbered("core", beside);
  if (const auto jobs = jobs_on(holdings, device); !jobs.empty()) text += ", held by job " + join(jobs, ",");
  return text;
}

void draw_cores(const Machine& machine, const CoreSet& cores, const CoreSet& reserved, std::size_t cell) {
  constexpr std::size_t kWidth = 96;
  const std::size_t digits = std::to_string(machine.geometry().cores() - 1).size();
  std::string row;
  const auto end_row = [&] {
    print_line("  " + row.substr(0, row.find_last_not_of(' ') + 1));
    row.clear();
  };
  for (const Core core : cores) {
    if (!row.empty() && row.size() + digits + cell + 5 > kWidth) end_row();
    row += formatted("  {:>{}}: {:<{}}", number(core), digits,
                     cpus_of_core(machine, core).list() + (reserved.has(core) ? "*" : ""), cell + 1);
  }
  end_row();
}

void draw(const TargetNode& target, const Machine& machine, const CoreSet& reserved,
          const Holdings& holdings) {
  const Geometry& geometry = machine.geometry();
  print_line(message("{}: {} cores on {} CPUs, each shown as abstract core: kernel CPUs",
                     target.configured ? target.configured->node : "no node line", geometry.cores(),
                     machine.cpus_of(machine.all_cores()).size()));
  std::size_t cell = 0;
  for (const Core core : machine.all_cores()) {
    cell = std::max(cell, cpus_of_core(machine, core).list().size());
  }
  std::vector<GresDevice> devices = shown_devices(target, machine);
  std::optional<std::size_t> package;
  for (const Domain& domain : domains_of(machine)) {
    if (std::exchange(package, domain.package) != domain.package) {
      print_line(formatted("socket {}", domain.package), Tint::bold);
    }
    print_line(formatted("  NUMA node {}, cores {}",
                         domain.numa_node ? std::to_string(*domain.numa_node) : "none", domain.cores.list()));
    draw_cores(machine, domain.cores, reserved, cell);
    for (const Holding& holding : holdings) {
      const CoreSet held = holding.cores & domain.cores;
      const std::string user = holding.user.empty() ? "" : " (" + holding.user + ")";
      if (!held.empty())
        print_line(formatted("    job {}{} has {}", holding.job, user, numbered("core", held)));
    }
    std::erase_if(devices, [&](const GresDevice& device) {
      const bool here = device.location.cpus.meets(machine.cpus_of(domain.cores));
      if (here) print_line("    " + device_text(machine, device, holdings), Tint::green);
      return here;
    });
  }
  for (const GresDevice& device : devices) {
    print_line("elsewhere or unknown: " + device_text(machine, device, holdings), Tint::yellow);
  }
  if (!reserved.empty()) {
    print_line(formatted("* reserved: CpuSpecList={}, kernel CPUs {}", machine.threads_of(reserved).list(),
                         machine.cpus_of(reserved).list()));
  }
  if (const CpuSet unused = machine.topology().online - machine.cpus_of(machine.all_cores());
      !unused.empty()) {
    print_line(message("no abstract core has kernel {}", numbered("CPU", unused)), Tint::yellow);
  }
}

Json map_json(const TargetNode& target, const Machine& machine, const CoreSet& reserved,
              const Holdings& holdings) {
  const Geometry& geometry = machine.geometry();
  Json json{{"node", target.configured ? Json(target.configured->node) : Json(nullptr)},
            {"sockets", geometry.sockets},
            {"cores_per_socket", geometry.cores_per_socket},
            {"threads_per_core", geometry.threads_per_core},
            {"cores", Json::array()},
            {"devices", Json::array()}};
  for (const Domain& domain : domains_of(machine)) {
    for (const Core core : domain.cores) {
      json["cores"].push_back({{"core", number(core)},
                               {"cpus", cpus_of_core(machine, core).list()},
                               {"socket", domain.package},
                               {"numa_node", or_null(domain.numa_node)},
                               {"reserved", reserved.has(core)},
                               {"jobs", jobs_on(holdings, core)}});
    }
  }
  for (const GresDevice& device : shown_devices(target, machine)) {
    json["devices"].push_back({{"name", device.name},
                               {"file", device.path},
                               {"pci", device.location.pci},
                               {"cores", machine.cores_of(device.location.cpus).list()},
                               {"cpus", device.location.cpus.list()},
                               {"jobs", jobs_on(holdings, device)}});
  }
  return json;
}

void translate(const Machine& machine, const MapQuery& query, bool as_json) {
  CoreSet cores = CoreSet::parse(query.cores.value_or(""));
  CpuSet cpus = CpuSet::parse(query.cpus.value_or(""));
  const CpuSet known = machine.cpus_of(machine.all_cores());
  if (!cores.within(machine.all_cores())) {
    throw Error("the node has no {}, only {}", numbered("core", cores - machine.all_cores()),
                machine.all_cores().list());
  }
  if (!cpus.within(known)) throw Error("no abstract core has kernel {}", numbered("CPU", cpus - known));
  if (query.cores) cpus = machine.cpus_of(cores);
  if (query.cpus) cores = machine.cores_of(cpus);
  if (as_json) {
    print_json({{"cores", cores.list()},
                {"cpus", cpus.list()},
                {"cpu_spec_list", machine.threads_of(cores).list()}});
  } else {
    print_line(query.cores ? cpus.list() : cores.list());
  }
}

}  // namespace

ExitStatus run_map(const Arguments& arguments) {
  TargetNode target = load_target(arguments.sources, false);
  const MapQuery& query = arguments.query;

  const Machine machine = target.machine();
  const CoreSet reserved = target.reserved_cores(machine);
  if (query.cores || query.cpus) {
    translate(machine, query, arguments.json);
  } else if (query.gres && arguments.json) {
    print_json({{"lines", right_gres_lines(target)}});
  } else if (query.gres) {
    for (const std::string& line : right_gres_lines(target)) print_line(line);
  } else {
    const Holdings holdings = arguments.sources.live() ? running_jobs(target) : Holdings();
    if (arguments.json) print_json(map_json(target, machine, reserved, holdings));
    if (!arguments.json) draw(target, machine, reserved, holdings);
  }
  return kClean;
}

}  // namespace pinfold
