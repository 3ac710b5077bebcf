// The file never leaves the machine that wrote it, so it is in that machine's byte order.
#include "spool/survey.h"

#include <cstring>
#include <functional>
#include <type_traits>

namespace pinfold {
namespace {

template <typename Value>
concept Plain = std::is_arithmetic_v<Value> || std::is_enum_v<Value>;

// One list of the fields serves for writing and for reading.
template <typename Archive, typename Data>
void fields(Archive& archive, Data& data) {
  using Type = std::remove_const_t<Data>;
  if constexpr (std::is_same_v<Type, NumaNode>) {
    archive(data.id, data.cpus, data.distances, data.has_memory);
  } else if constexpr (std::is_same_v<Type, PciFunction>) {
    archive(data.address, data.cpus, data.bridges);
  } else if constexpr (std::is_same_v<Type, Nic>) {
    archive(data.pci, data.interface, data.fabric, data.fabric_device, data.active_port,
            data.gigabytes_a_second);
  } else if constexpr (std::is_same_v<Type, GresDevice>) {
    archive(data.path, data.id.block, data.id.major, data.id.minor, data.name, data.record, data.cores);
    archive(data.location.pci, data.location.cpus, data.index);
  } else if constexpr (std::is_same_v<Type, Topology>) {
    archive(data.cpus, data.core_ends, data.packages, data.numa_nodes, data.caches);
    archive(data.pci_functions, data.nics, data.sockets, data.online);
  } else if constexpr (std::is_same_v<Type, Geometry>) {
    archive(data.sockets, data.cores_per_socket, data.threads_per_core, data.cpus);
  } else if constexpr (std::is_same_v<Type, Numbering>) {
    archive(data.socket, data.drops_efficiency_cores, data.skips_unused_threads);
  } else {
    archive(data.topology, data.devices, data.slurmctld_cores, data.cgroup_roots, data.geometry,
            data.numbering);
  }
}

template <typename Data>
concept Record = std::is_class_v<Data> && std::is_aggregate_v<Data>;

struct Writer {
  std::string bytes;

  void operator()(const auto&... values) { (put(values), ...); }

  template <Plain Value>
  void put(const Value& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void put(const std::string& text) {
    put(text.size());
    bytes += text;
  }
  template <typename Id>
  void put(const IdSet<Id>& set) {
    put(set.mask());
  }
  template <typename Item>
  void put(const std::vector<Item>& items) {
    put(items.size());
    for (const Item& item : items) put(item);
  }
  void put(const Record auto& record) { fields(*this, record); }
};

// Only reads bytes whose checksum has matched.
struct Reader {
  std::string_view bytes;

  void operator()(auto&... values) { (get(values), ...); }

  std::string_view take(std::size_t size) {
    if (size > bytes.size()) throw std::out_of_range("survey");
    const std::string_view taken = bytes.substr(0, size);
    bytes.remove_prefix(size);
    return taken;
  }
  std::size_t count() {
    std::size_t size = 0;
    get(size);
    return size;
  }

  template <Plain Value>
  void get(Value& value) {
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
  }
  void get(std::string& text) { text = take(count()); }
  template <typename Id>
  void get(IdSet<Id>& set) {
    set = IdSet<Id>::parse_mask(take(count()));
  }
  template <typename Item>
  void get(std::vector<Item>& items) {
    items.resize(count());
    for (Item& item : items) get(item);
  }
  void get(Record auto& record) { fields(*this, record); }
};

std::size_t hash_of(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

std::size_t checksum(std::string_view body) {
  return hash_of(body) ^ hash_of(PINFOLD_VERSION) ^ kSurveyLayout;
}

std::string survey_path(const Spool& spool) { return spool.path("survey"); }

std::string stored_survey(const Spool& spool) { return read_if_possible(survey_path(spool)).value_or(""); }

// The file has the key's hash, the checksum and the body.
std::optional<Survey> decode_any(std::string_view bytes) {
  if (bytes.size() < 2 * sizeof(std::size_t)) return std::nullopt;
  Reader reader{bytes.substr(sizeof(std::size_t))};
  const std::size_t stored = reader.count();
  if (stored != checksum(reader.bytes)) return std::nullopt;
  Survey survey;
  fields(reader, survey);
  return survey;
}

}  // namespace

std::string encode(const Survey& survey, std::string_view key) {
  Writer body;
  fields(body, survey);
  Writer file;
  file(hash_of(key), checksum(body.bytes));
  return file.bytes + body.bytes;
}

std::optional<Survey> decode(std::string_view bytes, std::string_view key) {
  const bool has_key = bytes.size() >= sizeof(std::size_t) && Reader{bytes}.count() == hash_of(key);
  return has_key ? decode_any(bytes) : std::nullopt;
}

void keep_survey(const Spool& spool, std::string_view bytes) {
  if (stored_survey(spool) != bytes) replace_file(survey_path(spool), bytes, 0644);
}

std::optional<Survey> read_survey(const Spool& spool, std::string_view key) {
  return decode(stored_survey(spool), key);
}

std::optional<Survey> read_any_survey(const Spool& spool) { return decode_any(stored_survey(spool)); }

}  // namespace pinfold
