"""Print a workbook's filled rows as JSON Lines of [sheet, row number, cells]. `workbooks` runs this file as a script.

python workbook_process.py FILE [SHEET]
"""

import json
import sys
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook


def print_rows(path: Path, only: str | None = None) -> None:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        if only is not None and only not in book.sheet_names:
            sys.exit(f"has no sheet {only!r}, only {', '.join(book.sheet_names)}")
        for name in [only] if only else book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            for number, cells in enumerate(sheet.iter_rows(), 1):
                if cells.count("") < len(cells):
                    empty_columns = [""] * sheet.start[1] if sheet.start else []  # It leaves those at the left out.
                    print(json.dumps([name, number, empty_columns + cells], default=str))


if __name__ == "__main__":
    try:
        print_rows(Path(sys.argv[1]), *sys.argv[2:])
    except CalamineError as error:
        sys.exit(f"is empty, damaged, too large or not a spreadsheet: {error}")
