"""This module installs stand-ins for the vendors' smi tools, and reads doctor's comparison."""

import re
import shlex

LEGEND = """
Legend:

  X    = Self
  SYS  = Connection traversing PCIe as well as the SMP interconnect between NUMA nodes
  NV#  = Connection traversing a bonded set of # NVLinks

NIC Legend:

  NIC0: mlx5_0
"""


def install_tool(node, name, outputs, before=""):
    """Returns variables under which the tool `name` prints `outputs[arguments]`.

    The tool first runs the shell command `before`, and fails if its arguments are not listed.
    """
    folder = node.root / "tools"
    folder.mkdir(exist_ok=True)
    cases = ""
    for at, (arguments, output) in enumerate(outputs.items()):
        (folder / f"{name}.{at}").write_bytes(output.encode(errors="surrogateescape"))
        cases += f'{shlex.quote(arguments)}) exec /bin/cat "$0.{at}";;\n'
    (folder / name).write_text(f'#!/bin/sh\n{before}\ncase "$*" in\n{cases}esac\nexit 2\n')
    (folder / name).chmod(0o755)
    return {"PATH": str(folder)}


def nvidia_smi(addresses, paths, affinity):
    """Returns nvidia-smi's outputs. `affinity` holds each GPU's CPU list and NUMA node."""
    names = [f"GPU{index}" for index in range(len(addresses))]
    titles = "\t".join([*names, "NIC0", "CPU Affinity", "NUMA Affinity", "GPU NUMA ID"])
    rows = [
        "\t".join([name, *row.replace("X", "_X_").split(), "SYS", *near, "", "N/A"])
        for name, row, near in zip(names, paths, affinity, strict=True)
    ]
    nic = "\t".join(["NIC0", *["SYS"] * len(names), " X ", "", "", "", ""])
    matrix = "\n".join([f"\t\x1b[4m{titles}\x1b[0m", *rows, nic, LEGEND]).replace("_X_", " X ")
    listed = "".join(f"{index}, 0000{pci.upper()}\n" for index, pci in enumerate(addresses))
    return {"--query-gpu=index,pci.bus_id --format=csv,noheader": listed, "topo -m": matrix}


def amd_tables(names, weights, itself):
    """Returns AMD's tables of weights and of link types. A weight of 40 stands for PCIe."""
    types = [[{0: itself, 40: "PCIE"}.get(each, "XGMI") for each in row] for row in weights]

    def table(rows):
        lines = [["", *names], *([name, *row] for name, row in zip(names, rows, strict=True))]
        return "".join("".join(f"{cell:<13}" for cell in line) + "\n" for line in lines)

    return table(weights), table(types)


def rocm_smi(addresses, weights, numa):
    weight, kind = amd_tables([f"GPU{index}" for index in range(len(addresses))], weights, "0")
    banner = "\n\n======= ROCm System Management Interface =======\n"
    return {
        "--showbus": f"{banner}======= PCI Bus ID =======\n"
        + "".join(f"GPU[{at}]\t\t: PCI Bus: {pci.upper()}\n" for at, pci in enumerate(addresses)),
        "--showtopo": f"{banner}======= Weight between two GPUs =======\n{weight}\n"
        f"======= Link Type between two GPUs =======\n{kind}\n======= Numa Nodes =======\n"
        + "".join(f"GPU[{at}]\t\t: (Topology) Numa Node: {near}\n" for at, near in enumerate(numa)),
    }


def amd_smi(addresses, weights, numa):
    weight, kind = amd_tables(addresses, weights, "SELF")
    listed = "".join(
        f"GPU: {at}\n    BUS:\n        BDF: {pci}\n    NUMA:\n        NODE: {near}\n\n"
        for at, (pci, near) in enumerate(zip(addresses, numa, strict=True))
    )
    return {
        "static --bus --numa": listed + "AI_NIC: 0\n    BDF: 0000:e2:00.0\n",
        "topology": f"WEIGHT TABLE:\n{weight}LINK TYPE TABLE:\n{kind}",
    }


def comparison_of(report):
    """Returns the tables of a report's comparison, each as a list of its rows' cells.

    A table's key is the first word of its title, or "Indices" for the table of smi indices. A
    comparison that was not made has the one row ["not compared: why"].
    """
    section = report.split("\nComparison with ")[1].split("\nTotal: ")[0]
    tables = {}
    for block in section.strip().split("\n\n")[1:]:
        title, *lines = block.splitlines()
        key = "Indices" if title.endswith("smi index") else re.match(r"\w+", title)[0]
        if key != "Output":
            rows = [re.split(r"  +", line.strip()) for line in lines]
            tables[key] = [row for row in rows if row[0] != "agrees?"]
    return tables


def tables_with(mark, report):
    """Returns the keys of the tables in which a row starts with `mark`, such as "NO"."""
    tables = comparison_of(report)
    return [key for key, rows in tables.items() if any(row[0].startswith(mark) for row in rows)]
