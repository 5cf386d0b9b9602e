"""Text tables as people type them and spreadsheets save them."""

import re
import unicodedata
from collections.abc import Callable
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


def _is_data(fields: list[str]) -> bool:
    numbers = sum(map(is_number, fields))
    return len(fields) >= 3 and (numbers >= 3 or numbers > len(fields) / 2)


def read_columns(path: Path, choose: Callable[[list[str], list[str]], list[int]]) -> ndarray:
    """Return some columns of a long table, as numbers.

    The first row of numbers shows how fields are separated, and numpy reads on from there.

    Args:
        choose: Takes the header, which may be empty, and that row. It returns the columns' indices.
    """
    lines = unicodedata.normalize('NFKC', read_text(path)).replace('−', '-').splitlines()
    rows = enumerate(lines[:1000])
    start = next((k for k, line in rows if _is_data(split_row(line))), None)
    if start is None:
        raise ValueError('it has no row of three numbers')
    first = _COMMENT.sub('', lines[start])
    # Beside any other separator, a comma is a decimal mark.
    by_blanks = len(first.replace(', ', ',').split()) >= 3
    separator = next((mark for mark in ';\t' if mark in first.strip()), None if by_blanks else ',')

    def cells(line: str) -> list[str]:
        return [cell.strip(' "') for cell in line.strip('# ').split(separator)]

    titles = (cells(line) for line in reversed(lines[:start]))
    header = next((title for title in titles if sum(map(bool, title)) >= 3), [])
    # A spreadsheet ends its table with rows of bare separators.
    body = (_COMMENT.sub('', line) if '#' in line else line for line in lines[start:])
    body = (line for line in body if line.strip(' ,;\t"'))
    body = body if separator == ',' else (line.replace(',', '.') for line in body)
    columns = choose(header, cells(first))
    return np.loadtxt(
        body, comments=None, delimiter=separator, usecols=columns, quotechar='"', ndmin=2
    )
