#include "record/step_record.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/json.h"

namespace pinfold {
namespace {

constexpr std::array kShortages{"step", "job", "node"};
// JSON may escape one byte as six, and the line must stay short whatever a user calls a job.
constexpr std::size_t kLongestName = 40;
constexpr std::size_t kLongestNodeName = 100;
constexpr double kYear2200 = 7'258'118'400;

double to_milliseconds(double seconds) { return std::round(seconds * 1000) / 1000; }

Json oom_json(const OutOfMemory& oom) {
  return {{"of", shortage_name(oom.of)},
          {"kills", oom.kills},
          {"limit", or_null(oom.limit)},
          {"shared_memory", or_null(oom.shared_memory)}};
}

// Leaves the value unknown if the key is null or absent.
template <typename Value>
void read_known(const Json& json, const char* key, std::optional<Value>& value) {
  const auto found = json.find(key);
  if (found != json.end() && !found->is_null()) value = found->template get<Value>();
}

std::string text_at(const Json& json, const char* key) {
  std::optional<std::string> text;
  read_known(json, key, text);
  return text.value_or("");
}

template <typename Id>
std::string set_at(const Json& json, const char* key) {
  std::string text = text_at(json, key);
  set_in<Id>(text);  // only to throw now, while the caller can still skip the line
  return text;
}

OutOfMemory parse_oom(const Json& json) {
  const auto* const of = std::ranges::find(kShortages, text_at(json, "of"));
  if (of == kShortages.end()) throw Error("a record does not say whose memory ran out");
  OutOfMemory oom{static_cast<OutOfMemory::Of>(of - kShortages.begin()),
                  json.at("kills").get<std::uint64_t>()};
  read_known(json, "limit", oom.limit);
  read_known(json, "shared_memory", oom.shared_memory);
  return oom;
}

Nearness nearness_named(const std::string& name) {
  for (unsigned at = 0; at < kNearnessCount; ++at) {
    if (name == nearness_name(Nearness{at})) return Nearness{at};
  }
  return Nearness::unknown;
}

}  // namespace

const char* shortage_name(OutOfMemory::Of of) { return kShortages.at(static_cast<std::size_t>(of)); }

std::string record_line(const StepRecord& record) {
  const Usage& usage = record.usage;
  const Json json{{kRecordFormatKey, kRecordFormatVersion},
                  {"job", record.job},
                  {"step", record.step},
                  {"array_job", or_null(record.array_job)},
                  {"array_task", or_null(record.array_task)},
                  {"restarts", or_null(record.restarts)},
                  {"name", record.name.substr(0, kLongestName)},
                  {"user", record.user},
                  {"node", record.node.substr(0, kLongestNodeName)},
                  {"start", to_milliseconds(record.start)},
                  {"end", to_milliseconds(record.end)},
                  {"cores", null_if_empty(record.cores)},
                  {"real_cores", null_if_empty(record.real_cores)},
                  {"cpus", or_null(record.cpus)},
                  {"gpus", record.gpus},
                  {"nearness", or_null(record.nearness, nearness_name)},
                  {"task_plugin", record.task_plugin},
                  {"settings", record.settings},
                  {"cpu_seconds", or_null(usage.cpu_seconds, to_milliseconds)},
                  {"waiting_seconds", or_null(usage.waiting_seconds, to_milliseconds)},
                  {"memory_limit", or_null(usage.memory_limit)},
                  {"memory_peak", or_null(usage.memory_peak)},
                  {"shared_memory", or_null(usage.shared_memory)},
                  {"oom_kills", or_null(usage.oom_kills)},
                  {"out_of_memory", or_null(record.out_of_memory, oom_json)}};
  return json_line(json);
}

StepRecord parse_record_line(std::string_view line) {
  const Json json = Json::parse(line.begin(), line.end());
  const int format = json.at(kRecordFormatKey).get<int>();
  if (format > kRecordFormatVersion) throw LaterFormat("a record has format {}", format);

  StepRecord record{json.at("job").get<std::uint32_t>(), json.at("step").get<std::string>()};
  read_known(json, "array_job", record.array_job);
  read_known(json, "array_task", record.array_task);
  read_known(json, "restarts", record.restarts);
  record.name = text_at(json, "name");
  record.user = json.at("user").get<uid_t>();
  record.node = json.at("node").get<std::string>();
  record.start = json.at("start").get<double>();
  record.end = json.at("end").get<double>();
  if (record.start < 0 || record.end < record.start || record.end > kYear2200)
    throw Error("a record has impossible times");

  record.cores = set_at<Core>(json, "cores");
  record.real_cores = set_at<Core>(json, "real_cores");
  record.gpus = set_at<unsigned>(json, "gpus");
  read_known(json, "cpus", record.cpus);
  if (const std::string name = text_at(json, "nearness"); !name.empty())
    record.nearness = nearness_named(name);
  record.task_plugin = text_at(json, "task_plugin");
  record.settings = text_at(json, "settings");

  Usage& usage = record.usage;
  read_known(json, "cpu_seconds", usage.cpu_seconds);
  read_known(json, "waiting_seconds", usage.waiting_seconds);
  read_known(json, "memory_limit", usage.memory_limit);
  read_known(json, "memory_peak", usage.memory_peak);
  read_known(json, "shared_memory", usage.shared_memory);
  read_known(json, "oom_kills", usage.oom_kills);
  if (const auto oom = json.find("out_of_memory"); oom != json.end() && !oom->is_null())
    record.out_of_memory = parse_oom(*oom);
  return record;
}

}  // namespace pinfold
