#!/usr/bin/env python3
"""This script checks `gpuseat topo` against topology files that were captured on real nodes.

Usage: topo.py GPUSEAT SHARED_FOLDER
"""

import itertools
import json
import subprocess
import sys
import tempfile
import xml.etree.ElementTree as ET
from pathlib import Path

from support.tree import Tree, regular_cpus

GPUSEAT, SHARED = sys.argv[1], Path(sys.argv[2])


def said(*words, env=None):
    return subprocess.run([GPUSEAT, *words], env=env, capture_output=True, check=True).stdout


def links_in_matrix(file):
    """Returns the link bandwidths in an hwloc XML file, in MB/s, by pair of PCI addresses."""
    tree = ET.parse(file)
    address = {
        each.get("gp_index"): pci.get("pci_busid")
        for pci in tree.iterfind(".//object[@type='PCIDev']")
        for each in pci.findall("object")
    }
    matrix = next(each for each in tree.getroot() if each.get("name", "").endswith("Bandwidth"))
    indices, values = (
        " ".join(e.text for e in matrix.iter(t)).split() for t in ["indexes", "u64values"]
    )
    rows = [address.get(index.split(":")[-1]) for index in indices]
    speeds = dict(zip(itertools.product(range(len(rows)), repeat=2), map(int, values), strict=True))
    gpus = [at for at, row in enumerate(rows) if row]
    switched = {at: sum(speeds[at, to] for to, row in enumerate(rows) if not row) for at in gpus}
    return {
        frozenset([rows[one], rows[other]]): speeds[one, other]
        + min(switched[one], switched[other])
        for one, other in itertools.combinations(gpus, 2)
    }


def links_in_kfd(root):
    links = {}
    for file in root.glob("sys/devices/virtual/kfd/kfd/topology/nodes/*/io_links/*/properties"):
        link = dict(map(str.split, file.read_text().splitlines()))
        if link["type"] == "11":
            ends = frozenset(f"amd:kfd{link[end]}" for end in ["node_from", "node_to"])
            links[ends] = int(link["max_bandwidth"])
    return links


def check(name, wanted, key, flags, env, folder):
    topo = json.loads(said("topo", "--json", *flags, env=env))
    names = {gpu["id"]: gpu[key] for gpu in topo["gpus"]}
    found = {
        frozenset([names[link["from"]], names[link["to"]]]): round(1000 * (link["gb_per_s"] or 0))
        for link in topo["links"]
    }
    assert found == wanted, name
    assert {each["code"] for each in topo["findings"]} <= {"nic-down"}, name
    (folder / "node.xml").write_bytes(said("snapshot", *flags, env=env))
    for ranks in "2", "3":
        plans = [
            json.loads(said("plan", "-n", ranks, "--json", *source, env=env))["seats"]
            for source in (flags, ["--machine", folder / "node.xml"])
        ]
        assert plans[0] == plans[1], name
    print(f"{name}: {len(found)} links agree, and a snapshot gives the same plans")


with tempfile.TemporaryDirectory() as temporary:
    work = Path(temporary)
    for machine in "dgx2", "h200-turin", "tioga":
        xml = SHARED / f"machines/{machine}.xml"
        check(machine, links_in_matrix(xml), "pci", ["--machine", xml], None, work)
    for dump in sorted(SHARED.glob("kfd/*.tar.gz")):
        node = work / dump.name
        subprocess.run([SHARED / "testbed/make_node.py", node, "--kfd", dump], check=True)
        # Creating a Tree adds the sysfs files that hwloc needs for `gpuseat snapshot`.
        Tree(node, regular_cpus(2, 1, 16))
        check(dump.name, links_in_kfd(node), "id", [], {"GPUSEAT_SYSROOT": str(node)}, work)
