"""What the user may say about the input, and the limits on what is read."""

from dataclasses import dataclass

from mr_tbp.errors import InputError
from mr_tbp.kinds.grades import order_line
from mr_tbp.kinds.values import Spelling

MAX_LINE_BYTES = 16 * 2**20  # Of one record, with any line breaks inside its quotes.
MAX_COLUMNS = 20_000
MAX_NESTING = 100
MAX_JSON_BYTES = 64 * 2**20  # Of one element of a JSON array.
MAX_WORKBOOK_BYTES = 512 * 2**20  # Unpacked.
MAX_SHEET_CELLS = 20_000_000
MAX_TASK_CLAIMS = 5_000_000


@dataclass(frozen=True)
class ReadOptions:
    task: str | tuple[str, ...] | None = None  # Several columns are one key.
    worker: str | None = None
    label: str | None = None  # A pattern, or names with commas between them, may stand for several.
    property: str | None = None
    wide: bool = False
    sheet: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] | None = None  # In place of NA, null and the like.
    encoding: str | None = None
    skip_bad_rows: bool = False
    ignore_gold: bool = False  # That of an export.
    worker_per: str | None = None
    split: str | None = None  # Between the labels of a cell. If empty, every cell is one label.
    order: str | None = None  # The grades of a scale, from lowest to highest. A list becomes one line.
    case: str | None = None  # Whether Cat and cat are one class, "lower", or two, "keep".

    def given(self, role: str) -> tuple[str, ...]:
        """What the user named for a role."""
        names = getattr(self, role, None) or ()
        return (names,) if isinstance(names, str) else names

    def spelling(self, doubtful: str = "") -> Spelling:
        """How labels are written. `doubtful` are the marks that may be decimal marks or thousands marks."""
        return Spelling(self.decimal, doubtful, self.missing, self.split, self.order, self.case)

    def __post_init__(self) -> None:
        for role in "task", "worker", "label", "property":
            given = getattr(self, role)
            if given is not None:
                names = tuple(dict.fromkeys(map(str, given if isinstance(given, list | tuple) else [given])))
                if len(names) > 1 and role in ("worker", "property"):
                    raise InputError(f"--{role} takes one column")
                whole = len(names) > 1 and role == "task"
                object.__setattr__(self, role, names if whole else ",".join(names) or None)
        if self.worker_per not in (None, "file", "sheet", "row"):
            raise InputError(f"--worker-per takes file, sheet or row, and not {self.worker_per!r}")
        if self.worker_per in ("file", "sheet") and self.worker:
            raise InputError(f"--worker and --worker-per {self.worker_per} both name the worker; give one")
        if self.worker_per == "sheet" and self.sheet:
            raise InputError("--worker-per sheet reads every sheet, and --sheet only one; give one of them")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes . or , and not {self.decimal!r}")
        if self.case not in (None, "lower", "keep"):
            raise InputError(f"--case takes lower or keep, and not {self.case!r}")
        if self.order is not None:
            object.__setattr__(self, "order", order_line(self.order))
        if self.missing is not None:
            words = [self.missing] if isinstance(self.missing, str) else self.missing
            object.__setattr__(self, "missing", tuple(map(str, words)))
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"there is no text encoding {self.encoding!r}") from None
