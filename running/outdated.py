"""Say which of these runs were made with other code than today's. make calls it.

python -m running.outdated RUN ...
"""

import json
import sys
from pathlib import Path

from running.folder import code_checksum


def main() -> None:
    records = [Path(folder, "run.json") for folder in sys.argv[1:]]
    now, changed = code_checksum(), []
    for path in filter(Path.exists, records):
        if json.loads(path.read_bytes() or "{}").get("code", now) != now:
            changed.append(path.parent.name)
    if changed:
        more = f" and {len(changed) - 1} more" if changed[1:] else ""
        print(f"The code has changed since {changed[0]}{more} ran; add AGAIN=1 to train again.")


if __name__ == "__main__":
    main()
