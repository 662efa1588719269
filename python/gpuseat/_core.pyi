# This stub holds the only copy of the docstrings of the extension's classes. Editors read them
# here, and the build embeds them in the extension, so that help() prints the same text.

from collections.abc import Mapping
from typing import Any, Final, Literal

__version__: str

class Finding:
    """A Finding is one diagnostic for the user: what gpuseat found, and how to fix it."""

    code: Final[str]
    """`code` is a stable name such as "no-driver". docs/findings.md lists the codes."""
    severity: Final[Literal["note", "warning", "error"]]
    """`severity` is "note", "warning" or "error"."""
    message: Final[str]
    """`message` describes what was found. The wording can change between releases."""
    fix: Final[str | None]
    """`fix` tells the user what to do, and is None if there is nothing to do."""
    evidence: Final[str | None]
    """`evidence` holds the details behind the message, or is None. It can have several lines."""

class Partition:
    """A Partition identifies the part of a card that a Gpu stands for."""

    kind: Final[Literal["mig", "amd", "tile"]]
    """`kind` is "mig" for NVIDIA's slices, "amd" for AMD's partitions, or "tile" for Intel's."""
    index: Final[int]
    """`index` is the number of the partition within its card."""

class Gpu:
    """A Gpu describes one GPU, or one partition of a card.

    An unknown value is None. Two Gpu objects are equal if their ids are.
    """

    id: Final[str]
    """`id` is an opaque name that is unique on the host.

    The id is the same under any cgroup, and under any mask such as CUDA_VISIBLE_DEVICES.
    """
    vendor: Final[Literal["nvidia", "amd", "intel"]]
    """`vendor` is the maker of the GPU: "nvidia", "amd" or "intel"."""
    index: Final[int | None]
    """`index` is the number that nvidia-smi, rocm-smi or xpu-smi would print for the GPU here."""
    ordinal: Final[int | None]
    """`ordinal` is the runtime's number for the GPU, as torch.cuda.set_device takes it.

    The ordinal is None if this process cannot use the GPU.
    """
    pci: Final[str | None]
    """`pci` is the PCI address, such as "0000:c1:00.0". Partitions of a card can share it."""
    partition: Final[Partition | None]
    """`partition` identifies the part of the card, and is None for a whole card."""
    name: Final[str | None]
    """`name` is the product name of the GPU."""
    uuid: Final[str | None]
    """`uuid` is the UUID that the vendor gives the GPU or the partition."""
    serial: Final[str | None]
    """`serial` is the serial number of the board, which its dies and partitions share."""
    memory_bytes: Final[int | None]
    """`memory_bytes` is the total size of the GPU's memory."""
    numa: Final[int | None]
    """`numa` is the NUMA node that is nearest to the GPU."""
    near_cpus: Final[list[int]]
    """`near_cpus` lists the CPUs that are local to the GPU, and is empty if they are unknown."""
    nic: Final[str | None]
    """`nic` is the name of the network adapter that is nearest to the GPU."""
    hidden_by: Final[str | None]
    """`hidden_by` states why the GPU has no ordinal, for example by naming a mask, or is None."""
    link_width: Final[int | None]
    """`link_width` is the number of lanes of the narrowest PCIe link on the way to the host."""
    max_link_width: Final[int | None]
    """`max_link_width` is the number of PCIe lanes that the card supports."""
    device_file: Final[str | None]
    """`device_file` is a path such as "/dev/nvidia3", whose number can differ from `index`."""

class Link:
    """A Link sums up all the direct links between two GPUs."""

    from_id: Final[str]
    """`from_id` is the Gpu.id of the end that comes first in Wiring.gpus."""
    to_id: Final[str]
    """`to_id` is the Gpu.id of the other end."""
    kind: Final[Literal["nvlink", "xgmi", "xe_link"]]
    """`kind` is the technology of the links: "nvlink", "xgmi" or "xe_link"."""
    count: Final[int | None]
    """`count` is the number of links between the two GPUs, or None if that is unknown."""
    gb_per_s: Final[float | None]
    """`gb_per_s` is the total bandwidth in each direction in GB/s, or None if that is unknown."""
    switched: Final[bool]
    """`switched` is True if the links go through NVSwitch, so a GPU's peers share bandwidth."""

class Wiring:
    """A Wiring is the result of topo(): the GPUs of a node, and the direct links between them."""

    gpus: Final[list[Gpu]]
    """`gpus` lists the GPUs whose device files this process can open.

    The list includes GPUs that a mask such as CUDA_VISIBLE_DEVICES hides. It covers every vendor,
    unless the option `vendor` is set.
    """
    links: Final[list[Link]]
    """`links` has one entry for each linked pair. A pair with no entry communicates over PCIe."""
    known: Final[bool]
    """`known` is False if the links of some GPUs could not be read."""
    findings: Final[list[Finding]]
    """`findings` reports faults such as "link-down", or the cause if the node has no GPU."""

class Discovery:
    """A Discovery is the result of discover(): every GPU of the node, with ways to look one up."""

    gpus: Final[list[Gpu]]
    """`gpus` lists the GPUs of every vendor, including those that this process cannot use."""
    vendor: Final[Literal["nvidia", "amd", "intel"]]
    """`vendor` is the vendor whose GPUs visible(), by_ordinal() and by_index() search."""
    findings: Final[list[Finding]]
    """`findings` lists what is wrong or notable on the node, with the most severe first."""
    def visible(self) -> list[Gpu]:
        """Returns the GPUs of `vendor` that this process can use, ordered by their ordinals."""
    def by_ordinal(self, ordinal: int, /) -> Gpu | None:
        """Returns the GPU of `vendor` that the runtime gives this number, or None."""
    def by_index(self, smi_index: int, /) -> Gpu | None:
        """Returns the GPU of `vendor` that its smi tool gives this number, or None.

        The smi tool is nvidia-smi, rocm-smi or xpu-smi. If several partitions match, the first
        usable one is preferred.
        """
    def by_uuid(self, uuid: str, /) -> Gpu | None:
        """Returns the GPU of any vendor that has this UUID, or None.

        The comparison ignores case, dashes, and a prefix of "GPU-" or "MIG-".
        """
    def by_pci(self, address: str, /) -> Gpu | None:
        """Returns the GPU of any vendor at this PCI address, or None.

        "0000:c1:00.0", "00000000:C1:00.0" and "c1:00.0" are the same address. If several partitions
        match, the first usable one is preferred.
        """

class Seat:
    """A Seat holds the GPUs and CPUs that are assigned to one rank."""

    local_rank: Final[int]
    """`local_rank` is the rank's number on its node, counted from 0."""
    local_size: Final[int | None]
    """`local_size` is the number of ranks on the node, or None if that is unknown."""
    gpus: Final[list[Gpu]]
    """`gpus` lists the rank's GPUs, and is empty if the option `gpu_ranks` leaves it out."""
    device: Final[int]
    """`device` is the ordinal of the rank's first GPU, as torch.cuda.set_device takes it.

    From take_seat() and lease(), the ordinal is valid in the calling process as it is. In a plan,
    the ordinal is valid in a process that starts with the variables of `env`.

    `device` is -1 if `gpus` is empty. From take_seat() it is also -1 if the GPU turns out to be
    unusable, and `findings` then states why.
    """
    cpus: Final[list[int]]
    """`cpus` lists the rank's CPUs.

    If take_seat() or lease() does not bind, these are the CPUs that the caller already has.
    """
    numa: Final[list[int]]
    """`numa` lists the NUMA nodes of `cpus`."""
    nics: Final[list[str]]
    """`nics` lists the names of the network adapters that are nearest to the rank's GPUs."""
    env: Final[dict[str, str | None]]
    """In a plan, `env` holds the environment variables that `gpuseat run` would export.

    A value of None marks a variable to unset. take_seat() and lease() leave `env` empty.
    """
    findings: Final[list[Finding]]
    """`findings` holds the warnings and notes of take_seat() or lease().

    In a plan this list is empty, and Plan.findings holds them instead.
    """

# Only gpuseat.lease() uses this class, which the package does not export.
class Lease:
    seat: Final[Seat]
    def release(self) -> None: ...

class Plan:
    """A Plan is the result of plan(): the seats of all the ranks on one node."""

    seats: Final[list[Seat]]
    """`seats` has one seat for each rank, in the order of the local ranks."""
    cores: Final[Literal["near", "all"]]
    """`cores` is "near" if each rank has only cores local to its GPUs, and otherwise "all"."""
    pool: Final[list[int]]
    """`pool` lists the CPUs that were available to divide among the ranks."""
    unused_cores: Final[int]
    """`unused_cores` is the number of cores in the pool that are neither used nor reserved."""
    findings: Final[list[Finding]]
    """`findings` holds the warnings and notes about the plan, such as "shared-gpu"."""

def discover(options: Mapping[str, object], /) -> Discovery: ...
def topo(options: Mapping[str, object], /) -> Wiring: ...
def device_count(options: Mapping[str, object], /) -> tuple[Any, ...]: ...
def require_gpus(wanted: int, version: str | None, options: Mapping[str, object], /) -> int: ...
def check_order(options: Mapping[str, object], /) -> None: ...
def explain_error(runtime: str, code: int, /) -> Finding: ...
def plan(ranks: int, options: Mapping[str, object], /) -> Plan: ...
def take_seat(options: Mapping[str, object], /) -> Seat: ...
def lease(options: Mapping[str, object], /) -> Lease: ...
def record(options: Mapping[str, object], /) -> str: ...
def write_record(folder: object, options: Mapping[str, object], /) -> str: ...
