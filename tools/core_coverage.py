"""Prints how much of each folder of cpp/ a --coverage build ran. Fails if a file never did."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

sources = Path("cpp").resolve()
counters = list(Path(sys.argv[1]).rglob("*.gcda"))
reports = subprocess.check_output(["gcov", "--json-format", "--stdout", *counters], text=True)

ran: dict[Path, dict[int, bool]] = {path: {} for path in sources.rglob("*.cpp")}
for report in reports.splitlines():
    for file in json.loads(report)["files"]:
        if (path := Path(file["file"])).is_relative_to(sources):
            for line in file["lines"]:
                lines, number = ran.setdefault(path, {}), line["line_number"]
                lines[number] = lines.get(number, False) or line["count"] > 0

by_folder = defaultdict(list)
for path, lines in ran.items():
    by_folder[path.parent.name] += lines.values()
for folder, flags in sorted(by_folder.items()):
    print(f"{folder:12}{sum(flags):5} of {len(flags):4} lines")
if missed := [str(path) for path, lines in ran.items() if not any(lines.values())]:
    sys.exit(f"The tour never reaches {', '.join(missed)}.")
