/* Stands in for AMD's librocm_smi64.so, as far as Slurm's gpu/rsmi plugin calls it. The GPUs, in the
 * library's order, are the lines of /run/made-up/rsmi: the minor number of the render node, then the NUMA
 * node. */
#include <stdint.h>
#include <stdio.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 2 };

struct gpu {
  unsigned minor;
  unsigned numa_node;
};

static struct gpu gpus[64];
static uint32_t gpu_count;

int rsmi_init(void) {
  FILE* list = fopen("/run/made-up/rsmi", "r");
  if (!list) return NOT_SUPPORTED;
  gpu_count = 0;
  while (gpu_count < 64 && fscanf(list, "%u %u", &gpus[gpu_count].minor, &gpus[gpu_count].numa_node) == 2) {
    gpu_count++;
  }
  fclose(list);
  return SUCCESS;
}

int rsmi_num_monitor_devices(uint32_t* count) {
  *count = gpu_count;
  return SUCCESS;
}

int rsmi_dev_drm_render_minor_get(uint32_t gpu, uint32_t* minor) {
  *minor = gpus[gpu].minor;
  return SUCCESS;
}

int rsmi_topo_get_numa_node_number(uint32_t gpu, uint32_t* numa_node) {
  *numa_node = gpus[gpu].numa_node;
  return SUCCESS;
}

int rsmi_dev_brand_get(uint32_t gpu, char* brand, uint32_t size) {
  (void)gpu;
  snprintf(brand, size, "mi300");
  return SUCCESS;
}

int rsmi_status_string(int status, const char** text) {
  (void)status;
  *text = "the stand-in does not know";
  return SUCCESS;
}

int rsmi_shut_down(void) { return SUCCESS; }

/* Slurm only logs that these failed. */
#define UNSUPPORTED(name) \
  int name(void) { return NOT_SUPPORTED; }
UNSUPPORTED(rsmi_compute_process_info_by_pid_get)
UNSUPPORTED(rsmi_dev_gpu_clk_freq_get)
UNSUPPORTED(rsmi_dev_gpu_clk_freq_set)
UNSUPPORTED(rsmi_dev_name_get)
UNSUPPORTED(rsmi_dev_pci_id_get)
UNSUPPORTED(rsmi_dev_perf_level_set)
UNSUPPORTED(rsmi_dev_power_ave_get)
UNSUPPORTED(rsmi_dev_unique_id_get)
UNSUPPORTED(rsmi_version_get)
UNSUPPORTED(rsmi_version_str_get)
