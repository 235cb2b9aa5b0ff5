"""The one schema for readings of the host. None means unknown, and never zero."""

from whybench.records.settings import BulkRecord


def _by_name(**topics: str) -> dict[str, str]:
    return {name: topic for topic, names in topics.items() for name in names.split()}


# Every reading's name, with the topic that it bears on. docs/methods/telemetry.md defines them.
# A level is the state at one moment.
LEVELS = _by_name(
    memory="""rss_bytes footprint_bytes gpu_process_memory_bytes gpu_memory_bytes
        system_memory_used_bytes cgroup_memory_used_bytes wired_bytes compressor_bytes
        swap_used_bytes memory_pressure""",
    thermal="cpu_temperature_c gpu_temperature_c thermal_pressure gpu_thermal_throttle",
    load="gpu_busy_share",
    power="""cpu_power_w gpu_power_w ram_power_w system_power_w gpu_clock_mhz gpu_power_cap
        gpu_hardware_slowdown on_battery low_power_mode""",
)
# A counter only grows, and what is stored is by how much.
COUNTERS = _by_name(
    memory="""swap_in_bytes swap_out_bytes compressed_bytes decompressed_bytes major_faults
        memory_stall_s oom_kills""",
    thermal="cpu_throttle_events gpu_thermal_throttle_s",
    load="cpu_busy_s engine_cpu_s cpu_stall_s io_stall_s steal_s cgroup_throttled_s gpu_resets",
    power="cpu_energy_j gpu_energy_j ram_energy_j gpu_power_cap_s",
    sleep="slept_s",
)
# A rate describes the time between two samples. A trial's `before` has the latest.
RATES = _by_name(
    memory="memory_stall_share swap_bytes_per_s", thermal="throttled", load="background_cpu_cores"
)

Values = dict[str, int | float | None]


class Telemetry(BulkRecord):
    """What the host went through during one trial."""

    peak_rss_bytes: int | None = None
    peak_memory_bytes: int | None = None
    peak_memory_source: str | None = None
    allocator_peak_bytes: int | None = None  # as the engine itself counts
    system_memory_used_bytes: int | None = None
    background_cpu_cores: float | None = None
    temperature_c: float | None = None
    temperature_source: str | None = None
    energy_j: float | None = None
    energy_source: str | None = None
    joules_per_token: float | None = None
    slept_s: float | None = None
    # These leave out the readings that this host does not have at all.
    before: Values = {}  # LEVELS and RATES
    peak: Values = {}  # LEVELS
    after: Values = {}  # LEVELS
    counters: Values = {}  # COUNTERS
    gpus: dict[str, Values] = {}  # by UUID: the peaks of its levels, and its counters
    # Other programs, by name and largest first.
    top_cpu_cores: dict[str, float] | None = None
    top_memory_bytes: dict[str, int] | None = None
    missing: dict[str, str] = {}  # why each null reading is null
