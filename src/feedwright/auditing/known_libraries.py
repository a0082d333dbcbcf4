"""Which libraries come with an operating system, and which conda-forge packages hold some common others."""

import re
from posixpath import basename

_GLIBC = re.compile(
    r"ld(-linux[\w-]*|64)?\.so\.\d|lib(c|m|mvec|dl|rt|pthread|util|resolv|anl|nsl|crypt|thread_db|BrokenLocale)\.so\.[0-26]"
)
_WINDOWS = """
    activeds advapi32 authz avicap32 avifil32 avrt bcrypt bcryptprimitives bluetoothapis cabinet cfgmgr32 clusapi
    combase comctl32 comdlg32 coremessaging credui crypt32 cryptbase cryptui d2d1 d3d9 d3d10 d3d11 d3d12 d3dcompiler_47
    dbgcore dbgeng dbghelp dcomp ddraw dhcpcsvc dinput8 dnsapi dsound dwmapi dwrite dxcore dxgi dxva2 esent evr
    faultrep fltlib fontsub fwpuclnt gdi32 gdiplus glu32 hid httpapi icu icuin icuuc imagehlp imm32 iphlpapi kernel32
    kernelbase ksuser ktmw32 mf mfplat mfreadwrite mmdevapi mpr msacm32 mscms mscoree msi msimg32 msvcrt msvfw32
    mswsock ncrypt netapi32 normaliz ntdll ntdsapi odbc32 odbccp32 ole32 oleacc oleaut32 oledlg opengl32 pdh powrprof
    propsys psapi rasapi32 rpcrt4 rstrtmgr secur32 sensapi setupapi shcore shell32 shfolder shlwapi sspicli tdh
    ucrtbase uiautomationcore urlmon user32 userenv usp10 uxtheme version virtdisk websocket wer wevtapi windowscodecs
    winhttp wininet winmm winscard winspool wintrust winusb wlanapi wldap32 ws2_32 wsock32 wtsapi32 xinput1_4 xmllite
"""
_WINDOWS_NAMES = frozenset(_WINDOWS.split())
DRIVER = re.compile(r"(?i)libcuda\.so.*|libnvidia-.*|libnv(cuvid|optix)\.so.*|nv(cuda|ml|api64|cuvid)\.dll")
DESKTOP = re.compile(r"lib(X\w+(-xcb)?|xcb[\w-]*|GLX?|EGL|OpenGL|GLU|asound)\.so.*")
"""Packages such as tk leave these to the system on purpose, so that a server need not install them."""
OPENMP = re.compile(r"(?i)(libgomp|libomp|libiomp5(md)?|vcomp\d+)(-\w+)?(\.\d+)*\.(so|dylib|dll)(\.\d+)*")
OPENMP_PACKAGES = frozenset({"llvm-openmp", "libgomp", "intel-openmp", "vcomp14", "_openmp_mutex"})

_PROVIDERS = {
    "libcufile": "cufile cufile_rdma",
    "libcublas": "cublas cublaslt",
    "libcudnn": "cudnn",
    "libcudss": "cudss",
    "libcufft": "cufft cufftw",
    "libcurand": "curand",
    "libcusolver": "cusolver cusolvermg",
    "libcusparse": "cusparse",
    "libnvjitlink": "nvjitlink",
    "libnvjpeg": "nvjpeg",
    "libmagma": "magma",
    "cuda-cudart": "cudart",
    "cuda-cupti": "cupti nvperf_host",
    "cuda-nvrtc": "nvrtc",
    "cuda-nvtx": "nvtoolsext",
    "cusparselt": "cusparselt",
    "nccl": "nccl",
    "libblas": "blas",
    "libcblas": "cblas",
    "liblapack": "lapack",
    "libopenblas": "openblas",
    "mkl": "mkl_rt mkl_core mkl_intel_lp mkl_intel_thread mkl_gnu_thread mkl_sequential",
    "llvm-openmp": "omp",
    "libgomp": "gomp",
    "libgcc": "gcc_s atomic quadmath",
    "libgfortran": "gfortran",
    "libstdcxx": "stdc++",
    "libcxx": "c++",
    "vc14_runtime": "vcruntime msvcp",
    "libzlib": "z zlib",
    "openssl": "ssl crypto",
    "libprotobuf": "protobuf",
    "onednn": "dnnl",
    "libuv": "uv",
    "sleef": "sleef",
    "fmt": "fmt",
}


def is_system_library(library: str, system: str) -> bool:
    if system == "osx":
        return library.startswith(("/usr/lib/", "/System/"))
    if system == "win":
        return library.startswith(("api-ms-", "ext-ms-")) or library.rpartition(".")[0] in _WINDOWS_NAMES
    return bool(_GLIBC.fullmatch(basename(library)))


def stem(library: str) -> str:
    """`cublas` for libcublas.so.12, @rpath/libcublas.12.dylib and cublas64_12.dll."""
    return re.sub(r"^lib|[\d_-]*\..*", "", basename(library).lower())


def usual_provider(library: str) -> str | None:
    return next((package for package, stems in _PROVIDERS.items() if stem(library) in stems.split()), None)
