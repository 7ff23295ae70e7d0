#!/usr/bin/env python3
"""How often a shrunk listing describes the right agent.

Usage: shortlist.py BINARY AGENTS_FOLDER REQUESTS_TSV, whose columns are `agent` and `request`.
"""

import csv
import re
import shutil
import sys
import tempfile
from pathlib import Path

from harness import Model, Project


def main() -> None:
    binary, agents, requests = (Path(word).resolve() for word in sys.argv[1:])
    with requests.open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    hits = described = largest = 0
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(binary, Path(scratch), Model())
        shutil.copytree(agents, project.root / ".claude/agents")
        for row in rows:
            project.run("-p", stdin=row["request"])
            body = project.model.last_body
            names = re.findall(r"\\n- ([^:\\]+): ", body.decode())
            hits += row["agent"] in names
            described += len(names)
            largest = max(largest, len(body))
    print(f"described the right agent for {hits} of {len(rows)} requests ({hits / len(rows):.1%})")
    print(f"{described / len(rows):.0f} described on average; largest request {largest:,} bytes")


if __name__ == "__main__":
    main()
