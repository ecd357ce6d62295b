"""Names the build under test. Importing this puts that build's oracle on the path."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("EVLAB_BUILD", ROOT / "build")).resolve()
IS_COMPILED = (BUILD / "compiled").exists()
PACKAGES = BUILD / "compiled" if IS_COMPILED else ROOT / "oracle"

sys.path.insert(0, str(PACKAGES))
