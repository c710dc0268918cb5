"""Every download here comes from a server that the test starts on loopback."""

import gzip
import hashlib
import io
import pickle
import shutil
import socket
import struct
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from filelock import FileLock
from torchvision import datasets

from ccl.data.public import DOWNLOADS, SOURCES, classics, dn4il, remote
from ccl.data.public.dn4il_files import DOMAINS, Domain
from ccl.errors import UserError
from tests.data.own_samples import as_folder, as_zip, encoded, noise

LOAD = {source.name: source.load for source in SOURCES}
DIGITS = noise(0, (10, 28, 28))
IMAGES = "train-images-idx3-ubyte.gz"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path[1:]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.honours_range else 0
        server.requests.append((name, start))
        if name not in server.files or start >= len(server.files[name]):
            return self.send_error(416 if name in server.files else 404)
        body = server.files[name][start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: server.cuts.pop(name, None)])

    def log_message(self, *_):
        pass


class Cancelled(Exception):
    pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.cuts, server.requests, server.honours_range = {}, {}, [], True
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def md5(content):
    return hashlib.md5(content).hexdigest()


def ignore(done, total):
    pass


def idx(array):
    return gzip.compress(struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape) + array.tobytes())


@pytest.fixture
def mnist(server, monkeypatch):
    labels = np.arange(10, dtype=np.uint8)
    for split, rows in (("train", slice(None)), ("t10k", slice(None, None, -1))):
        server.files[f"{split}-images-idx3-ubyte.gz"] = idx(DIGITS[rows])
        server.files[f"{split}-labels-idx1-ubyte.gz"] = idx(labels[rows])
    for reader in (datasets.MNIST, datasets.FashionMNIST):
        monkeypatch.setattr(reader, "mirrors", [server.url])
        monkeypatch.setattr(reader, "resources", [(name, md5(c)) for name, c in server.files.items()])
    return DOWNLOADS["mnist"]


def assert_digits(name="mnist"):
    data = LOAD[name]()
    for split in (data.train, data.test):
        assert np.array_equal(split.images, DIGITS[split.labels][..., None]) and len(split) == 10
    return data


def test_listing_the_sources_does_not_import_torch():
    code = "import sys, ccl.data.public, ccl.data.own; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("name", DOWNLOADS)
def test_loading_what_is_absent_says_how_to_get_it(name, home):
    download = DOWNLOADS[name]
    assert not download.is_ready()
    with pytest.raises(UserError, match=f"ccl data fetch {download.name}") as error:
        LOAD[name]()
    assert str(home / "data" / download.name) in str(error.value) and "from http" in str(error.value)


def test_mnist_and_its_variants_share_one_download(mnist, server):
    calls = []
    mnist.fetch(lambda *call: calls.append(call))
    assert calls == sorted(calls) and calls[-1] == (mnist.size_bytes, mnist.size_bytes)
    assert assert_digits().classes == tuple("0123456789")
    assert assert_digits("mnist-rotated").shift == "rotated"
    DOWNLOADS["mnist-permuted"].fetch(ignore)
    assert len(server.requests) == 4


def test_fashion_supplied_by_hand(mnist, server):
    download = DOWNLOADS["fashion-full"]
    as_folder(download.folder, server.files | {IMAGES: server.files[IMAGES][:99]})
    assert not download.is_ready()
    with pytest.raises(UserError, match=f"fail their checksum: {IMAGES}"):
        LOAD["fashion-full"]()
    as_folder(download.folder, server.files)
    assert download.is_ready() and assert_digits("fashion-full").classes[9] == "Ankle boot"
    assert server.requests == []


@pytest.mark.parametrize(
    ("name", "key", "mirror_is_sound"), [("cifar10", "labels", True), ("cifar100", "fine_labels", False)]
)
def test_cifar_from_the_mirror_or_else_the_original(server, monkeypatch, name, key, mirror_is_sound):
    reader, images = getattr(datasets, name.upper()), noise(0, (2, 32, 32, 3))
    batch = pickle.dumps({"data": images.transpose(0, 3, 1, 2).reshape(2, -1), key: [1, 0]})
    meta = pickle.dumps({reader.meta["key"]: ["a", "b"]})
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for member, content in (("batch", batch), (reader.meta["filename"], meta)):
            info = tarfile.TarInfo(f"{reader.base_folder}/{member}")
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    server.files["cifar"] = packed.getvalue()
    facts = {"url": server.url + "cifar", "tgz_md5": md5(packed.getvalue())}
    facts |= {"meta": reader.meta | {"md5": md5(meta)}}
    facts |= dict.fromkeys(("train_list", "test_list"), (("batch", md5(batch)),))
    for attribute, value in facts.items():
        monkeypatch.setattr(reader, attribute, value)
    monkeypatch.setattr(classics, "CIFAR_MIRROR", server.url + "mirror/")
    server.files[mirrored := f"mirror/{reader.filename}"] = packed.getvalue() if mirror_is_sound else b"another file"
    DOWNLOADS[name].fetch(ignore)
    assert [asked for asked, _ in server.requests] == ([mirrored] if mirror_is_sound else [mirrored, "cifar"])
    data = LOAD[name]()
    assert np.array_equal(data.test.images, images)
    assert (data.classes, data.train.labels.tolist()) == (("a", "b"), [1, 0])


@pytest.mark.parametrize("honours_range", [True, False])
def test_a_cut_off_download_goes_on(mnist, server, honours_range):
    server.cuts[IMAGES], server.honours_range = 3000, honours_range
    with pytest.raises(UserError, match=r"cut off after 3,000 bytes.*by hand"):
        mnist.fetch(ignore)
    assert not mnist.is_ready()
    mnist.fetch(ignore)
    assert [start for name, start in server.requests if name == IMAGES] == [0, 3000 * honours_range]
    assert_digits()


@pytest.mark.parametrize("size", [100, 100_000])
def test_wrong_bytes_from_an_earlier_try_are_replaced(mnist, size):
    as_folder(mnist.folder, {f"{IMAGES}.part": bytes(size)})
    mnist.fetch(ignore)
    assert_digits()


def test_a_wrong_checksum_leaves_nothing_behind(mnist, server):
    right, server.files[IMAGES] = server.files[IMAGES], b"<html>Please log in</html>"
    with pytest.raises(UserError, match=r"wrong checksum.*by hand"):
        mnist.fetch(ignore)
    assert not list(mnist.folder.glob("train*"))
    server.files[IMAGES] = right
    mnist.fetch(ignore)
    assert_digits()


def test_offline_then_a_second_mirror(mnist, server, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        mirrors = [f"http://127.0.0.1:{deaf.getsockname()[1]}/", server.url + "gone/"]
        monkeypatch.setattr(datasets.MNIST, "mirrors", mirrors)
        with pytest.raises(UserError, match=r"cannot be reached.*answered 404.*by hand") as error:
            mnist.fetch(ignore)
        assert str(mnist.folder) in str(error.value)
        mirrors.append(server.url)
        mnist.fetch(ignore)
    assert_digits()


def test_cancelling_keeps_the_bytes_and_frees_the_lock(mnist, server):
    def cancel(done, total):
        if done:
            raise Cancelled

    with pytest.raises(Cancelled):
        mnist.fetch(cancel)
    mnist.fetch(ignore)
    assert server.requests[1][0] == IMAGES and server.requests[1][1] > 0
    assert_digits()


def test_two_callers_download_once(mnist, server):
    with ThreadPoolExecutor() as pool:
        list(pool.map(mnist.fetch, [ignore, ignore]))
    assert len(server.requests) == 4
    assert_digits()


def test_a_waiting_caller_can_cancel(mnist, server):
    patience = iter([1])
    mnist.folder.mkdir(parents=True)
    with FileLock(mnist.folder / ".lock"), pytest.raises(KeyError):
        mnist.fetch(lambda *_: next(patience, None) or {}["cancel"])
    assert server.requests == []


def test_a_damaged_cache_is_built_again(mnist):
    mnist.fetch(ignore)
    (built,) = mnist.folder.glob("*.npz")
    built.write_bytes(built.read_bytes().replace(DIGITS[3].tobytes(), DIGITS[4].tobytes()))
    assert_digits()


@pytest.mark.parametrize(
    "damage", [lambda whole: whole[: len(whole) // 2], lambda whole: whole[:999] + b"?" * 9 + whole[1008:]]
)
def test_a_damaged_cache_without_its_downloads_is_named_and_fetched_again(mnist, damage):
    mnist.fetch(ignore)
    (built,) = mnist.folder.glob("*.npz")
    built.write_bytes(damage(built.read_bytes()))
    for downloaded in mnist.folder.glob("*.gz"):
        downloaded.unlink()
    assert not mnist.is_ready()
    with pytest.raises(UserError, match=f"cut off or fail their checksum: {built.name}"):
        LOAD["mnist"]()
    mnist.fetch(ignore)
    assert_digits()


def test_a_python_without_root_certificates_still_has_some_to_trust(mnist, server, monkeypatch, tmp_path):
    def connect(connection):
        roots.append(connection._context.cert_store_stats()["x509_ca"])
        raise ConnectionRefusedError

    roots = []
    remote._trusted_roots.cache_clear()
    for variable in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "absent"))
    monkeypatch.setattr(HTTPSConnection, "connect", connect)
    monkeypatch.setattr(datasets.MNIST, "mirrors", [server.url.replace("http", "https"), server.url])
    mnist.fetch(ignore)
    assert roots and min(roots) > 50


def domain_pictures(index):
    """Each picture's colour is its (domain, class, number); number 2 is the test image."""
    return {
        f"{DOMAINS[index].name}/{name}/{i}.png": encoded(np.full((9, 30, 3), (index, label, i), np.uint8))
        for label, name in enumerate(["axe", "train"])
        for i in range(4)
    }


@pytest.fixture
def small_dn4il(server, tmp_path):
    domains = []
    for index, real in enumerate(DOMAINS):
        pictures = domain_pictures(index)
        files = {real.archive: as_zip(tmp_path / "a.zip", pictures).read_bytes()}
        for split, numbers in (("train", "01"), ("test", "2")):
            lines = [f"{name} {int('train' in name)}\n" for name in pictures if name[-5] in numbers]
            files[f"{real.name}_{split}.txt"] = "".join(lines).encode()
        server.files |= files
        checksums = (hashlib.sha256(content).hexdigest() for content in files.values())
        domains.append(Domain(real.name, real.archive, len(files[real.archive]), *checksums))
    return dn4il.download(domains, server.url, server.url)


def assert_dn4il(download):
    data = dn4il.load(download)
    assert data.domains == ("real", "clipart", "infograph", "painting", "sketch", "quickdraw")
    assert data.classes == ("axe", "train") and data.train.images.shape == (24, 64, 64, 3)
    for split, numbers in ((data.train, [0, 1] * 12), (data.test, [2] * 12)):
        assert np.array_equal(split.images[:, 63, 63], np.stack([split.domains, split.labels, numbers], axis=1))


def test_dn4il_resumes_by_domain_and_then_needs_no_archive(small_dn4il, server):
    server.cuts["infograph.zip"] = 100
    with pytest.raises(UserError, match="cut off"):
        small_dn4il.fetch(ignore)
    (small_dn4il.folder / "real.zip").unlink()
    assert "real.zip" not in small_dn4il.instructions()
    server.requests.clear()
    small_dn4il.fetch(ignore)
    assert server.requests[0] == ("infograph.zip", 100) and len(server.requests) == 10
    for archive in small_dn4il.folder.glob("*.zip"):
        archive.unlink()
    assert_dn4il(small_dn4il)


def test_dn4il_from_an_unpacked_copy_fetches_only_the_lists(small_dn4il, server):
    for index in range(6):
        as_folder(small_dn4il.folder, domain_pictures(index))
    (small_dn4il.folder / "sketch/axe/1.png").unlink()
    with pytest.raises(UserError, match=r"needs sketch/axe/1\.png"):
        small_dn4il.fetch(ignore)
    shutil.rmtree(small_dn4il.folder / "sketch")
    as_zip(small_dn4il.folder / "sketch.zip", dict(reversed(domain_pictures(4).items())))
    small_dn4il.fetch(ignore)
    assert all(name.endswith(".txt") for name, _ in server.requests)
    assert_dn4il(small_dn4il)
