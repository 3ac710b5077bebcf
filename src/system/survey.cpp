// The file never outlives the build that wrote it, so it is in the machine's own byte order.
#include "system/survey.h"

#include <cstring>
#include <functional>
#include <type_traits>

namespace pinfold {
namespace {

template <typename Value>
concept Plain = std::is_arithmetic_v<Value> || std::is_enum_v<Value>;

// One list of the fields serves both directions.
template <typename Archive, typename Data>
void fields(Archive& archive, Data& data) {
  using Type = std::remove_const_t<Data>;
  if constexpr (std::is_same_v<Type, NumaNode>) {
    archive(data.id, data.cpus);
  } else if constexpr (std::is_same_v<Type, GresDevice>) {
    archive(data.path, data.id.block, data.id.major, data.id.minor, data.name, data.record, data.cores,
            data.location.pci, data.location.cpus);
  } else {
    auto& topology = data.topology;
    archive(topology.cpus, topology.core_ends, topology.packages, topology.numa_nodes, topology.sockets,
            topology.online);
    archive(data.devices, data.slurmctld_cores);
  }
}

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
  void put(const NumaNode& node) { fields(*this, node); }
  void put(const GresDevice& device) { fields(*this, device); }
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
  void get(NumaNode& node) { fields(*this, node); }
  void get(GresDevice& device) { fields(*this, device); }
};

std::size_t checksum(std::string_view body, std::string_view key) {
  const std::hash<std::string_view> hash;
  return hash(body) ^ (hash(key) << 1U);
}

}  // namespace

std::string encode(const Survey& survey, std::string_view key) {
  Writer body;
  fields(body, survey);
  Writer file;
  file(checksum(body.bytes, key));
  return file.bytes + body.bytes;
}

std::optional<Survey> decode(std::string_view bytes, std::string_view key) {
  if (bytes.size() < sizeof(std::size_t)) return std::nullopt;
  Reader reader{bytes};
  const std::size_t stored = reader.count();
  if (stored != checksum(reader.bytes, key)) return std::nullopt;
  Survey survey;
  fields(reader, survey);
  return survey;
}

}  // namespace pinfold
