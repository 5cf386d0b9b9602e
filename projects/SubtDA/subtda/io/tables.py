"""Text tables as people type them and spreadsheets save them."""

import re
import unicodedata
from pathlib import Path

from darkped_core.files import read_text

# A spreadsheet's #REF! or #N/A is a broken value, and must not hide its row.
_COMMENT = re.compile(r'#(?![A-Z/0]+[!?]|N/A).*')


def split_row(line: str) -> list[str]:
    """Split at blanks, semicolons or commas; beside the others, a comma is a decimal mark."""
    line = _COMMENT.sub('', unicodedata.normalize('NFKC', line)).replace('"', ' ').replace('−', '-')
    fields = [field for part in line.replace(';', ' ').split() if (field := part.strip(','))]
    if len(fields) >= 3 and all(field.count(',') <= 1 for field in fields):
        return [field.replace(',', '.') for field in fields]
    return [field for part in fields for field in part.split(',') if field]


def read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """Return each line's number and fields, leaving out blank lines and ``#`` comments."""
    rows = enumerate(map(split_row, read_text(path).splitlines()), 1)
    return [(number, fields) for number, fields in rows if fields]


def is_number(field: str) -> bool:
    """Tell whether ``float`` reads the field."""
    try:
        float(field)
    except ValueError:
        return False
    return True
