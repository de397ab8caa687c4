"""Write the record and the reference anew. `make api` runs this."""

from tests.api import record, reference
from tests.api.names import ROOT

RECORD = ROOT / "tests/api/surface.txt"
REFERENCE = ROOT / "docs/api.md"

if __name__ == "__main__":
    RECORD.write_text(record.render(), encoding="utf-8", newline="\n")
    REFERENCE.write_text(reference.render(), encoding="utf-8", newline="\n")
