"""Recipes with several outputs, out of conda-forge's packages. All of them built, so an error is a false one."""

import pytest
from checks.check_support import checked

from feedwright.project.published import recipe_of
from feedwright.system.downloads import published_package

PACKAGES = {
    "libblas-3.11.0-11_h4a7cf45_openblas": "d942e0c820d60a613a6f786d074f0820fb6343e3f1ccfb110b1d98b44fb75968",
    "libfaiss-1.10.0-cpu_openblas_hfcc2109_0": "aa98ac39455e19dcb03a25a2164e1358a33041736e982683d468fb28f46d9ff0",
    "libxml2-2.15.4-h7df9aa5_1": "8c32be9e8720bc413d2b4267517459d7d71fad4a5f398a2aa8319b6d7b8a00e6",
    "llvm-tools-22.1.2-hb700be7_0": "0b76b5d5a3456989919f9ec9963047ebc8c42e1468429d202a7357ebecef7285",
    "py-xgboost-1.7.6-cpu_py312hbc962bd_6": "1f0442c45791fa80fe1f19a1806e56f439faca99b1fcfb5239ebb7fc503c32cf",
    "cuda-nvcc-impl-13.3.33-h85509e4_0": "3227d8a8c6ab8c9d19fbf5aeddcf061e6fa6666eebd98be1f0e7709fec2b7451",
    "libarrow-acero-25.0.0-h635bf11_4_cpu": "886631b6e32f62e04cc314462c0fbbf9d461cfb6625d2384ae0f36b5a8a72890",
    "libboost-python-1.90.0-py313hcc39c74_3": "f810609cc6aed51d4cbbde19c42f45a8a5beaf11fe2d5125fe15275f66dfa654",
    "libcurl-8.23.0-ha042cf0_0": "d2db14d80efb4f2e76e76561c633f1767f7543987f2bcb54a067a9d264d432ab",
    "libgdal-hdf5-3.11.3-h966a9c2_0": "feda08cd5484d8ddee066217afc16153b49eb6826a6f529554ab38f16afad039",
    "libgrpc-1.82.1-h284dbb2_1": "8ea3a9f54bc27f95a11bb41bc0fbd94b3e000befa90780b51fbd2834f83ed185",
    "libmambapy-2.0.5-py313h3a237cd_1": "98205d79f810785ca00b8dfb787583aea0f5153a4de09cd3063cce346316857d",
    "libopenvino-2026.4.0-h42b6e13_0": "a4e12faf08faf6fb66ae00d9f305af2f0b6169ba691a10c3699cf8dd9dfff05c",
    "libpq-18.6-h3883810_3": "60fa3b973f6f68a367171336382d801404ee7b38c987c3b6a55c207086f736de",
    "libprotobuf-7.35.1-h622638d_3": "37c51fbc936a6bb8bf5f67c8f056edacaaa41e8603738bc8a4dee186292bb114",
    "libsentencepiece-0.2.1-h94a80a9_4": "e988cadc04edf5b26e05204bcf45f870ec62e78640f7628a35d5d25fd4b1d80c",
    "libzlib-1.3.2-h25fd6f3_3": "eb8a0db0aa570124f7d2a93d7c7f596e3390df5e047818d873baad32985fc736",
    "py-opencv-5.0.0-qt6_h6945e2d_602": "f74fc21337142f296a44fd975d754bbb87d141420d0f9b5474881f3d11fd64c6",
}
BY_DEFAULT = ("libblas", "libfaiss")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name.startswith(BY_DEFAULT) else pytest.mark.slow) for name in PACKAGES]
)
def test_no_false_error(name):
    recipe = recipe_of(published_package("linux-64", f"{name}.conda", PACKAGES[name]))
    assert [one for one in checked(recipe) if one.severity == "error"] == []
