"""Every continual-learning method. Adding one takes a file and an entry in this list."""

from ccl.methods.agem import AGEM
from ccl.methods.base import Method
from ccl.methods.bir import BIR
from ccl.methods.ccl import CCL
from ccl.methods.ccl_plus import CCLPlus
from ccl.methods.cls_er import CLSER
from ccl.methods.co2l import Co2L
from ccl.methods.den import DEN
from ccl.methods.der import DER
from ccl.methods.derpp import DERPlusPlus
from ccl.methods.dgr import DGR
from ccl.methods.ebll import EBLL
from ccl.methods.er import ER
from ccl.methods.er_ace import ERACE
from ccl.methods.ewc import EWC
from ccl.methods.gdumb import GDumb
from ccl.methods.gem import GEM
from ccl.methods.generative_classifier import GenerativeClassifier
from ccl.methods.hat import HAT
from ccl.methods.icarl import ICaRL
from ccl.methods.imm_mean import MeanIMM
from ccl.methods.imm_mode import ModeIMM
from ccl.methods.joint import Joint
from ccl.methods.l2p import L2P
from ccl.methods.lwf import LwF
from ccl.methods.mas import MAS
from ccl.methods.ncm import NCM
from ccl.methods.oewc import OnlineEWC
from ccl.methods.packnet import PackNet
from ccl.methods.pathnet import PathNet
from ccl.methods.pnn import PNN
from ccl.methods.ranpac import RanPAC
from ccl.methods.registry import Registry
from ccl.methods.separate import SeparateNetworks
from ccl.methods.sgd import SGD
from ccl.methods.si import SI
from ccl.methods.slda import SLDA
from ccl.methods.xdg import XdG

_ALL: tuple[type[Method], ...] = (
    SGD,
    Joint,
    ER,
    DER,
    DERPlusPlus,
    ERACE,
    Co2L,
    CLSER,
    CCL,
    CCLPlus,
    EWC,
    OnlineEWC,
    SI,
    LwF,
    PNN,
    AGEM,
    ICaRL,
    DGR,
    XdG,
    SeparateNetworks,
    GenerativeClassifier,
    GEM,
    MAS,
    MeanIMM,
    ModeIMM,
    EBLL,
    PackNet,
    HAT,
    BIR,
    PathNet,
    DEN,
    GDumb,
    NCM,
    SLDA,
    RanPAC,
    L2P,
)
METHODS = Registry(_ALL)
