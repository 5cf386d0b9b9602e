"""Text tables as people type them and spreadsheets save them."""

import io
import re
import unicodedata
from pathlib import Path

import numpy as np
from numpy import ndarray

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


def read_numbers(path: Path) -> tuple[list[str], ndarray]:
    """Return a table's header, if it has one, and its rows ``(N, 3+)``, which hold only numbers.

    The first row shows how fields are separated, and numpy then reads the rest at its own speed.
    """
    text, start = read_text(path), 0
    header: list[str] = []
    for line in text[: 1 << 16].splitlines(keepends=True):
        fields = split_row(line)
        if len(fields) >= 3 and is_number(fields[0]) and sum(map(is_number, fields)) >= 3:
            break
        title = line.strip('# \t\n').replace('"', '')
        words = re.split(r'\s*[,;\t]\s*' if re.search('[,;\t]', title) else r'\s+', title)
        header, start = [word for word in words if word] or header, start + len(line)
    else:
        raise ValueError('it has no row of three numbers')
    # Where blanks or semicolons part the fields, a comma within one is a decimal mark.
    decimal = len(_COMMENT.sub('', line).replace(';', ' ').replace(', ', ' ').split()) >= 3
    body = text[start:].replace(', ', ' ').replace(',', '.' if decimal else ' ')
    body = body.translate({ord(';'): ' ', ord('"'): ' ', ord('−'): '-'})
    return header, np.loadtxt(io.StringIO(body), ndmin=2)
