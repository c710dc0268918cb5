"""Where DN4IL's files are published, and how they are recognised."""

from dataclasses import dataclass

ARCHIVES_URL = "http://csr.bu.edu/ftp/visda/2019/multi-source/"
LISTS_URL = "https://raw.githubusercontent.com/NeurAI-Lab/DN4IL-dataset/2e1ff8fd29d34ff6328f91c79d4de85a45828d49/"


@dataclass(frozen=True)
class Domain:
    name: str
    archive: str
    archive_bytes: int
    archive_sha256: str
    train_list_sha256: str
    test_list_sha256: str


# In training order. The archives' sizes and checksums are those that TensorFlow Datasets records.
DOMAINS = (
    Domain(
        "real",
        "real.zip",
        6_062_039_589,
        "d7fe010b430c5b510f85d657d38c4a1924822695fabea4fef57bd00dba251d63",
        "a52a94a88ff117fc04525c3d356c3fb2f28409c7c6d26e1086ea418e053c06ab",
        "07f24e50549a20800ed94ac621011c996167884d7b5be8186efb7112f1f31090",
    ),
    Domain(
        "clipart",
        "groundtruth/clipart.zip",
        1_270_909_081,
        "f8f248a3e8bbc9868c523ae24e6601b4c2ad102afc60c0efeb4f3255df22354d",
        "fda015579f50f77c69ab43c29b559c16758d14c0db740fc1a7a2aca3b173779f",
        "7d7cca715efe908014f0b38442be9bf3f3128ec1f27609bc76ae416b1b3fe824",
    ),
    Domain(
        "infograph",
        "infograph.zip",
        4_338_659_804,
        "891e14f476317e97b6f06d6498c11d0a5b8d0c8b57210765ed9beb072da611fa",
        "c2c8ee77fb9637d99f1eaefa22c9d81563a1ad6442e3cb3a595b3aa02e41f118",
        "0ff3c344e4d738cd8d7776e5c59a584cc10fcdae37eee36371d391cd61579320",
    ),
    Domain(
        "painting",
        "groundtruth/painting.zip",
        3_679_366_174,
        "fa47e6d405503ea0286cabd767f176bd30e988b63ddd7b9db16cf030c9770015",
        "830127748649735cf2d45e35320a613f7902b0b8cb01b489e432fe3813804a37",
        "f09d3442ae465884a01fc1946913ebc0ce7031ae110a6d9205e6063c4d7c27f6",
    ),
    Domain(
        "sketch",
        "sketch.zip",
        2_633_992_926,
        "23a7dbae7016b343e934399beaa8a68728fb5e570ebe2c71df9b75cf91c499fc",
        "8296471b222e281384622f9363acb89348d510c5a9f87a89215aa657a4ffafb1",
        "238274444a8a754267e0f24ea805b907a34a15207455c287fdde8ef8d1de3f9d",
    ),
    Domain(
        "quickdraw",
        "quickdraw.zip",
        459_920_701,
        "9f37df2a8c3733703dbb35ad9964202a65f675ca30137756457537536b485d84",
        "255f768b0f35839152146bae90568a3f073e10a303866169b86f51bebff6eed9",
        "a1495242b6ca1770f5bf98c9480bc88b7d491eecb89b58511181ae50e0bcdf4e",
    ),
)
