"""DN4IL: the DomainNet images that its lists name, at 64×64, built one domain at a time."""

import io
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from ccl.data.dataset import Dataset, Images, Split
from ccl.data.public.dn4il_files import ARCHIVES_URL, DOMAINS, LISTS_URL, Domain
from ccl.data.public.download import Download, Part
from ccl.data.public.remote import Remote
from ccl.errors import UserError

SIDE = 64
REPORT_EVERY = 100  # images
NOTE = "An unpacked folder, such as real/, or a link to one, serves in place of its archive."


def download(
    domains: Iterable[Domain] = DOMAINS, archives_url: str = ARCHIVES_URL, lists_url: str = LISTS_URL
) -> Download:
    parts = tuple(
        Part(d.name, d.archive_bytes, partial(_files, d, archives_url, lists_url), partial(_build, d.name))
        for d in domains
    )
    return Download("dn4il", parts, NOTE)


def load(source: Download) -> Dataset:
    parts = list(source.load_parts())
    train, test = _join([part.train for part in parts]), _join([part.test for part in parts])
    return Dataset(parts[0].classes, train, test, domains=tuple(part.name for part in source.parts))


def read_list(path: Path) -> list[tuple[str, int]]:
    """Each line is `<domain>/<class>/<file> <label>`."""
    lines = (line.rpartition(" ") for line in path.read_text(encoding="utf-8").splitlines())
    return [(name, int(label)) for name, _, label in lines]


def _files(domain: Domain, archives_url: str, lists_url: str) -> tuple[Remote, ...]:
    lists = {
        f"{domain.name}_train.txt": domain.train_list_sha256,
        f"{domain.name}_test.txt": domain.test_list_sha256,
    }
    archive = Remote(
        f"{domain.name}.zip", (archives_url + domain.archive,), f"sha256:{domain.archive_sha256}", _has_images
    )
    return (*(Remote(name, (lists_url + name,), f"sha256:{sha}") for name, sha in lists.items()), archive)


def _has_images(archive: Path) -> bool:
    """Any whole zip will do, since each image is checked against its CRC when it is read."""
    return zipfile.is_zipfile(archive) or archive.with_suffix("").is_dir()


def _build(domain: str, folder: Path, report: Callable[[float], None]) -> Dataset:
    train, test = (read_list(folder / f"{domain}_{split}.txt") for split in ("train", "test"))
    listed = train + test
    images = np.empty((len(listed), SIDE, SIDE, 3), dtype=np.uint8)
    for row, image in enumerate(_images(folder, domain, [name for name, _ in listed])):
        images[row] = image
        if row % REPORT_EVERY == 0:
            report(row / len(listed))
    labels = np.array([label for _, label in listed], dtype=np.int64)
    names = {label: name.split("/")[1] for name, label in listed}
    classes = tuple(names[label] for label in range(len(names)))
    cut = len(train)
    return Dataset(classes, Split(images[:cut], labels[:cut]), Split(images[cut:], labels[cut:]))


def _images(folder: Path, domain: str, names: list[str]) -> Iterator[Images]:
    """As the benchmark defines them: plain RGB, stretched bilinearly. One file is in memory at a time."""
    archive = folder / f"{domain}.zip"
    name = archive.name
    try:
        with zipfile.ZipFile(archive) if zipfile.is_zipfile(archive) else nullcontext() as packed:
            for name in names:
                image = Image.open(io.BytesIO(packed.read(name) if packed else (folder / name).read_bytes()))
                yield np.asarray(image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR))
    except (KeyError, OSError, SyntaxError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(
            f"DN4IL needs {name}, which is missing or damaged. Put a complete {domain}.zip into "
            f"{folder}, or remove {domain}.zip and {domain}/ there and run `ccl data fetch dn4il`."
        ) from error


def _join(splits: list[Split]) -> Split:
    domains = np.repeat(np.arange(len(splits), dtype=np.int64), [len(split) for split in splits])
    return Split(np.concatenate([s.images for s in splits]), np.concatenate([s.labels for s in splits]), domains)
