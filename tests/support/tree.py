"""This module writes a fake /sys with CPUs and PCI devices.

Each CPU has those files of Linux 6 that hwloc reads.
"""

import struct
from itertools import groupby
from pathlib import Path


def cpu_list(cpus):
    """Formats CPU numbers as the kernel does, such as "0-3,8"."""
    runs = [
        [cpu for _, cpu in run]
        for _, run in groupby(enumerate(sorted(cpus)), lambda pair: pair[1] - pair[0])
    ]
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def cpu_mask(cpus):
    bits = sum(1 << cpu for cpu in cpus)
    return ",".join(
        f"{bits >> shift & 0xFFFFFFFF:08x}" for shift in reversed(range(0, bits.bit_length(), 32))
    )


def regular_cpus(packages=2, caches=2, cores=4, threads=2):
    """Returns CPU numbers in nested lists of packages, L3 caches, cores and hardware threads.

    As on x86, the first threads of all cores are numbered before the second threads.
    """
    total = packages * caches * cores
    line = [[core + thread * total for thread in range(threads)] for core in range(total)]
    groups = [line[at : at + cores] for at in range(0, total, cores)]
    return [groups[at : at + caches] for at in range(0, len(groups), caches)]


class Tree:
    """A Tree is a fake /sys in which each CPU package is one NUMA node."""

    def __init__(self, root, packages):
        self.root = Path(root)
        self.numa = [
            [cpu for cache in package for core in cache for cpu in core] for package in packages
        ]
        self.cores = [core for package in packages for cache in package for core in cache]
        everything = cpu_list(cpu for cpus in self.numa for cpu in cpus)
        self.write(
            "sys/devices/system/cpu", online=everything, possible=everything, present=everything
        )
        self.write("sys/devices/system/node", online=cpu_list(range(len(packages))))
        self.write("proc", cpuinfo="", meminfo="MemTotal: 1048576 kB")
        self.write("dev")
        for number, package in enumerate(packages):
            cpus = self.numa[number]
            self.write(
                f"sys/devices/system/node/node{number}",
                cpulist=cpu_list(cpus),
                cpumap=cpu_mask(cpus),
                meminfo=f"Node {number} MemTotal: 1048576 kB",
            )
            for cache in package:
                for core in cache:
                    self.add_core(core, [cpu for each in cache for cpu in each], number)

    def add_core(self, core, cache, package):
        siblings = self.numa[package]
        for cpu in core:
            folder = f"sys/devices/system/cpu/cpu{cpu}"
            self.write(folder, cpu_capacity=1024)
            self.write(
                f"{folder}/topology",
                core_id=core[0],
                physical_package_id=package,
                thread_siblings=cpu_mask(core),
                thread_siblings_list=cpu_list(core),
                core_siblings=cpu_mask(siblings),
                core_siblings_list=cpu_list(siblings),
                cluster_cpus=cpu_mask(core),
                die_cpus=cpu_mask(siblings),
            )
            for index, (level, kind) in enumerate(
                [(1, "Data"), (1, "Instruction"), (2, "Unified"), (3, "Unified")]
            ):
                shared = cache if level == 3 else core
                self.write(
                    f"{folder}/cache/index{index}",
                    level=level,
                    type=kind,
                    id=shared[0],
                    size=f"{32**level}K",
                    coherency_line_size=64,
                    number_of_sets=32**level,
                    physical_line_partition=1,
                    shared_cpu_list=cpu_list(shared),
                    shared_cpu_map=cpu_mask(shared),
                )

    def write(self, folder, **files):
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (self.root / folder / name).write_text(f"{text}\n")

    def link(self, name, target):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).symlink_to("../" * name.count("/") + target)

    def add_pci(self, bus, vendor, device, class_id, numa, driver=None):
        """Adds a PCI device, and returns its address and its sysfs folder."""
        pci = f"0000:{bus:02x}:00.0"
        folder = f"sys/devices/pci0000:{bus:02x}/{pci}"
        self.write(
            folder,
            vendor=f"{vendor:#06x}",
            device=f"{device:#06x}",
            numa_node=numa,
            local_cpulist=cpu_list(self.numa[numa]),
            local_cpus=cpu_mask(self.numa[numa]),
            current_link_width=16,
            max_link_width=16,
            max_link_speed="32.0 GT/s PCIe",
            **{"class": f"{class_id:#06x}00"},
        )
        (self.root / folder / "config").write_bytes(
            struct.pack("<HH6xH244x", vendor, device, class_id)
        )
        self.link(f"sys/bus/pci/devices/{pci}", folder)
        if driver:
            self.link(f"{folder}/driver", f"sys/bus/pci/drivers/{driver}")
        return pci, folder

    def put_behind(self, gpu, *bridges):
        """Moves `gpu` behind a chain of PCIe bridges.

        Each bridge is a tuple of vendor, link width and link speed. The root port comes first.
        """
        old = self.root / gpu["folder"]
        folder = str(Path(gpu["folder"]).parent)
        for at, (vendor, width, speed) in enumerate(bridges):
            folder += f"/{gpu['pci'][:8]}{at + 1:02x}.0"
            self.write(
                folder,
                vendor=f"{vendor:#06x}",
                current_link_width=width,
                max_link_width=16,
                max_link_speed=f"{speed}.0 GT/s PCIe",
            )
        gpu["folder"] = f"{folder}/{gpu['pci']}"
        old.rename(self.root / gpu["folder"])
        old.symlink_to(self.root / gpu["folder"])
        (self.root / f"sys/bus/pci/devices/{gpu['pci']}").unlink()
        self.link(f"sys/bus/pci/devices/{gpu['pci']}", gpu["folder"])
        for render_node in (self.root / gpu["folder"]).glob("drm/*"):
            (render_node / "device").unlink()
            (render_node / "device").symlink_to(self.root / gpu["folder"])

    def add_class_device(self, kind, name, folder):
        self.link(f"{folder}/{kind}/{name}/device", folder)
        self.link(f"sys/class/{kind}/{name}", f"{folder}/{kind}/{name}")

    def add_slingshot(self, name, bus, numa):
        self.add_class_device("cxi", name, self.add_pci(bus, 0x17DB, 0x0501, 0x0200, numa)[1])

    def add_nic(self, name, bus, numa):
        self.add_class_device(
            "infiniband", name, self.add_pci(bus, 0x15B3, 0x1021, 0x0207, numa)[1]
        )
