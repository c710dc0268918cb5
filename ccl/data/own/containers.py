from ccl.data.own.files import SUFFIXES as SUFFIXES
