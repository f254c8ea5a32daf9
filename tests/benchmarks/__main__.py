"""`make bench` runs every benchmark here, each in a process of its own. `make bench ONLY=long_case` runs one."""

import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    modules = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if "def main(" in path.read_text())
    failed = False
    for name in sys.argv[1:] or modules:
        print(f"\n## {name}", flush=True)
        code = f"from tests.benchmarks.{name} import main; raise SystemExit(main())"
        failed |= subprocess.run([sys.executable, "-c", code], check=False).returncode != 0
    sys.exit(failed)
