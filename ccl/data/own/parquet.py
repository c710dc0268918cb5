"""Parquet files as Hugging Face writes them: a column of encoded pictures, and one of labels."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa

from ccl.data.own import columns, folders, limits
from ccl.data.own.files import File, Spool, open_parquet, require_modest
from ccl.data.own.names import some
from ccl.data.own.reading import Notes, Place, Reading, Role

BATCH_BYTES, BATCH_ROWS = 256_000_000, 256
SHARD_NUMBER = re.compile(r"\d+(-of-\d+[^/]*)?(?=\.parquet$)", re.IGNORECASE)


@dataclass
class ParquetRows:
    """Each row's picture, as if it were a file."""

    files: list[File] = field(default_factory=list)
    places: dict[str, Place] = field(default_factory=dict)
    class_order: list[str] = field(default_factory=list)


def holds_pictures(file: File) -> bool:
    with open_parquet(file) as (table, _):
        return bool(_picture_columns(table.schema_arrow))


def unpack(shards: list[File], reading: Reading, spool: Spool, notes: Notes) -> ParquetRows:
    _require_within_limits(shards, notes)
    rows, unlabelled = ParquetRows(), []
    packed = sum(shard.size for shard in shards)
    roles = {shard.path: folders.role_in(shard.path) or Role.TRAIN for shard in shards}
    if Role.TRAIN not in roles.values() or len(shards) == 1:
        if len(shards) == 1 and folders.role_in(shards[0].path) is not None:
            notes.warn(f"{shards[0].path} is read by itself. To use your other splits too, give the folder of all.")
        roles = dict.fromkeys(roles, Role.TRAIN)
    _warn_of_merging([path for path, role in roles.items() if role is Role.TRAIN], notes)
    for shard in shards:
        for number, (content, place, groups) in enumerate(_read(shard, roles[shard.path], reading, rows, notes)):
            path = f"{shard.path}[{number}]"
            if not content or len(content) > limits.MAX_FILE_BYTES:
                notes.skip(path, "over the limit for a file" if content else "the row holds no picture")
            elif not place.label:
                unlabelled.append(path)
            else:
                rows.files.append(File(path, len(content), partial(spool.open, spool.add(content), len(content))))
                rows.places[path] = place
                columns.note_groups(path, groups, notes)
                # A picture that many rows repeat is stored once, so the file's own figures do not show this.
                require_modest(spool.size, shard.path, packed)
    notes.leave_out(unlabelled, "Rows without a label", "it has no label")
    return rows


def _warn_of_merging(training: list[str], notes: Notes) -> None:
    """A repository may hold several versions of a dataset, or further splits such as 'extra'."""
    series = {SHARD_NUMBER.sub("", path): path for path in reversed(training)}
    if len(series) > 1:
        notes.warn(
            f"These Parquet files are merged for training: {some(sorted(series.values()))}. "
            "If they do not belong together, give a folder that holds only those that do."
        )


def _require_within_limits(shards: list[File], notes: Notes) -> None:
    count = unpacked = 0
    for shard in shards:
        with open_parquet(shard) as (table, group_bytes):
            count += table.metadata.num_rows
            size = sum(group_bytes)
        require_modest(size, shard.path, shard.size)
        unpacked += size
    limits.require_within(count, limits.MAX_FILES, "rows")
    limits.require_within(unpacked, notes.limits.total_bytes, "bytes")


def _picture_columns(schema: Any) -> list[str]:
    """Those with a usual name come first, so that 'image' wins over 'mask'."""
    found = []
    for column in schema:
        kind = column.type
        if pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0:
            kind = kind.field("bytes").type
        if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
            found.append(str(column.name))
    return list(dict.fromkeys([*columns.all_named(found, columns.FILE), *found]))


def _class_names(schema: Any) -> dict[str, list[str]]:
    """For each column of class numbers, the names that Hugging Face keeps in the file's metadata."""
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {column: list(map(str, about["names"])) for column, about in features.items() if "names" in about}
    return {}


def _read(
    shard: File, role: Role, reading: Reading, rows: ParquetRows, notes: Notes
) -> Iterator[tuple[bytes | None, Place, dict[str, str]]]:
    with open_parquet(shard) as (table, group_bytes):
        schema = table.schema_arrow
        (picture, *unused), names = _picture_columns(schema), _class_names(schema)
        if unused:
            notes.warn(f"The pictures are taken from the column '{picture}', not from {some(unused)}.")
        plain = [c.name for c in schema if c.name not in (picture, *unused) and not pa.types.is_nested(c.type)]
        split, domain = columns.named(plain, columns.SPLIT), columns.named(plain, columns.DOMAIN)
        label = columns.label_column(plain, {split, domain}, reading.label_column, shard.path, notes)
        notes.classes_from, notes.domains_from = f"the column '{label}'", f"the column '{domain}'"
        rows.class_order = names.get(label, rows.class_order)

        def text(row: dict[str, Any], column: str | None) -> str:
            value, known = row.get(column or ""), names.get(column or "", [])
            is_numbered = isinstance(value, int) and 0 <= value < len(known)
            return known[value] if is_numbered else columns.tidy(str(value if value is not None else ""))  # type: ignore[index]

        batch_rows = min(max(BATCH_BYTES // max([1, *group_bytes]), 1), BATCH_ROWS)
        grouping = columns.group_columns([column for column in plain if column != label], reading.group, notes)
        wanted = list(dict.fromkeys(filter(None, (picture, label, split, domain, *grouping))))
        for batch in table.iter_batches(batch_rows, columns=wanted, use_threads=False):
            for row in batch.to_pylist():
                content = row[picture]["bytes"] if isinstance(row[picture], dict) else row[picture]
                own_role = folders.role_of(text(row, split), f"In {shard.path}") if split else role
                name = text(row, label)
                place = Place(own_role, text(row, domain), "" if name == "-1" else name)
                yield content, place, {column: text(row, column) for column in grouping}
