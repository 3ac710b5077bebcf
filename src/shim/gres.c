/* Slurm's view of the node's devices, and of who was given which. */
#include "shim.h"

struct device_array {
  struct pinfold_device* items;
  size_t count;
};

static int append_device(void* item, void* data) {
  const gres_device_t* device = item;
  struct device_array* array = data;
  array->items[array->count++] = (struct pinfold_device){
      .path = device->path,
      .major = device->dev_desc.major,
      .minor = device->dev_desc.minor,
      .index = (unsigned)device->index,
      .block = device->dev_desc.type == DEV_TYPE_BLOCK,
      .allocated = device->alloc != 0,
  };
  return 0;
}

static void* ask_for_devices(enum pinfold_level level, unsigned task) {
  stepd_step_rec_t* step = this_step;
  if (level == PINFOLD_NODE) return gres_g_get_devices(NULL, true, 0, NULL, 0, 0);
#if SLURM_SINCE(23, 2)
  stepd_step_rec_t* whose = step;
#else
  const pid_t whose = level == PINFOLD_TASK ? step->task[task]->pid : 0;
#endif
  if (level == PINFOLD_JOB) return gres_g_get_devices(step->job_gres_list, true, 0, NULL, 0, whose);
  if (level == PINFOLD_STEP) return gres_g_get_devices(step->step_gres_list, false, 0, NULL, 0, whose);
  swap_device_masks();
  void* list = gres_g_get_devices(step->step_gres_list, false, step->accel_bind_type, step->tres_bind,
                                  (int)task, whose);
  swap_device_masks();
  return list;
}

size_t list_devices(enum pinfold_level level, unsigned task, const struct pinfold_device** devices) {
  static struct device_array array;
  void* list = ask_for_devices(level, task);
  array.count = 0;
  if (list) {
    xrecalloc(array.items, (size_t)list_count(list), sizeof *array.items);
    list_for_each(list, append_device, &array);
    list_destroy(list);
  }
  *devices = array.items;
  return array.count;
}

static bool lists_devices(const char* name, uint32_t flags) {
  /* Shares of a GPU have its files. 22.05 does not flag all of them. */
  if ((flags & GRES_CONF_SHARED) || !xstrcmp(name, "shard") || !xstrcmp(name, "mps")) return false;
  /* Before 23.02, Slurm lists the files only of GRES that have a plugin. */
  const bool listed = SLURM_SINCE(23, 2) || !(flags & GRES_CONF_COUNT_ONLY);
  return listed && (flags & GRES_CONF_HAS_FILE);
}

/* One record of gres_node_config_pack, in the order of its fields. The strings stay in the buffer. */
struct packed_record {
  uint32_t magic;
  uint64_t count;
  uint32_t cpu_count;
  uint32_t flags;
  uint32_t id_of_name;
  char* cores;
  char* links;
  char* name;
  char* type;
  char* unique_id;
};

static int unpack_text(char** text, buf_t* buffer) {
  uint32_t size = 0;
  return unpackmem_ptr(text, &size, buffer);
}

/* A record holds its name twice, as text and as a number. If they agree, it was read in the right order. */
static bool unpack_record(struct packed_record* record, buf_t* buffer) {
  const bool failed = unpack32(&record->magic, buffer) || unpack64(&record->count, buffer) ||
                      unpack32(&record->cpu_count, buffer) || unpack32(&record->flags, buffer) ||
                      unpack32(&record->id_of_name, buffer) || unpack_text(&record->cores, buffer) ||
                      unpack_text(&record->links, buffer) || unpack_text(&record->name, buffer) ||
                      unpack_text(&record->type, buffer) || unpack_text(&record->unique_id, buffer);
  return !failed && record->name && record->id_of_name == gres_build_id(record->name);
}

/* Slurm keeps its records private, and shows them only in the form that it sends to slurmctld. That form is
 * the same from 22.05 to 26.05. Should it change, this gives no records rather than wrong ones. */
size_t list_gres_records(const struct pinfold_gres_record** records) {
  static buf_t* buffer;
  static struct pinfold_gres_record* items;
  if (!buffer) buffer = init_buf(1024);
  set_buf_offset(buffer, 0);
  gres_node_config_pack(buffer);
  const uint32_t end = get_buf_offset(buffer);
  set_buf_offset(buffer, 0);

  uint16_t version = 0;
  uint16_t total = 0;
  if (unpack16(&version, buffer) || unpack16(&total, buffer)) total = 0;
  xrecalloc(items, total + 1U, sizeof *items);
  *records = items;

  size_t count = 0;
  for (unsigned at = 0; at < total; at++) {
    struct packed_record record = {0};
    if (!unpack_record(&record, buffer)) return 0;
    if (!lists_devices(record.name, record.flags)) continue;
    items[count++] = (struct pinfold_gres_record){
        .name = record.name,
        .cores = record.cores,
        .count = (unsigned)record.count,
        .multiple_files = (record.flags & GRES_CONF_HAS_MULT) != 0,
    };
  }
  return get_buf_offset(buffer) == end ? count : 0;
}

/* From 23.11 Slurm should turn --accel-bind=g and n into a --tres-bind, but drops them, so this does it. They
 * go first, since the first binding for a GRES wins, as --accel-bind did before. */
void spell_out_accel_bind(void) {
#if SLURM_SINCE(23, 11)
  static const struct {
    uint16_t flag;
    const char* binding;
  } kinds[] = {{ACCEL_BIND_CLOSEST_GPU, "gres/gpu:closest"}, {ACCEL_BIND_CLOSEST_NIC, "gres/nic:closest"}};
  for (size_t at = 0; at < sizeof kinds / sizeof *kinds; at++) {
    if (!(this_step->accel_bind_type & kinds[at].flag)) continue;
    char* rest = this_step->tres_bind;
    this_step->tres_bind = xstrdup_printf("%s%s%s", kinds[at].binding, rest ? "+" : "", rest ? rest : "");
    this_step->accel_bind_type &= (uint16_t)~kinds[at].flag;
    xfree(rest);
  }
#endif
}
