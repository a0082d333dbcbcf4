"""The conditions and references that models are written with."""

from dataclasses import dataclass

from feedwright.errors import ModelError
from feedwright.model import conditions as c
from feedwright.model.text import Bash, KeyValue, Known, Pin, Toolchain, Variable, checked_name, refusal

linux, osx, win, unix = map(c.Platform, ("linux", "osx", "win", "unix"))
x86_64, aarch64, arm64, ppc64le = map(c.Platform, ("x86_64", "aarch64", "arm64", "ppc64le"))
cross: c.Condition = c.Cross()


@dataclass(frozen=True, eq=False)
class Key:
    """A key of the variant file. In an f-string it stands for the key's value."""

    name: str

    def is_(self, *values: str) -> c.Condition:
        """The key has one of these values. "True" and "False" match either spelling, and a missing key is "False"."""
        return c.any_of(*map(self._equals, values))

    def _equals(self, value: str) -> c.Condition:
        if value in ("True", "true", "False", "false"):
            flag = c.Equals(self.name, "True")
            return flag if value.lower() == "true" else ~flag
        return c.Equals(self.name, value)

    def __str__(self) -> str:
        return str(KeyValue(self.name))

    def __format__(self, spec: str) -> str:
        if spec:
            raise refusal("a format spec")
        return str(self)

    def __eq__(self, other: object) -> bool:
        raise refusal("a comparison")

    def __bool__(self) -> bool:
        raise refusal("`if`")

    __hash__ = object.__hash__

    @property
    def digits(self) -> str:
        """This stands for the key's value without its dots."""
        return str(KeyValue(self.name, digits=True))


def key(name: str) -> Key:
    return Key(checked_name(name, "a variant key"))


CUDA_KEY = key("cuda_compiler_version")


class _Cuda(c.Not):
    toolkit = str(CUDA_KEY)
    digits = CUDA_KEY.digits

    def version(self, *versions: str) -> c.Condition:
        return CUDA_KEY.is_(*versions)


cuda = _Cuda(CUDA_KEY.is_("None"))
"""The job has CUDA. Also `cuda.version("12.9")`, and the texts `cuda.toolkit` (12.9) and `cuda.digits` (129)."""

tegra = key("arm_variant_type").is_("tegra")


def _numbers(version: str) -> tuple[int, ...]:
    if not (isinstance(version, str) and c.version_numbers(version)):
        raise ModelError(f"{version!r} is not a version", hint='put it in quotes, such as "3.10"')
    return c.version_numbers(version)


def _python(comparison: str, version: str) -> c.Condition:
    return c.Python(comparison, int("".join(map(str, _numbers(version)[:2]))))


def python_is(*versions: str) -> c.Condition:
    return c.any_of(*(_python("==", version) for version in versions))


def python_from(version: str) -> c.Condition:
    return _python(">=", version)


def since(version: str) -> c.Condition:
    """The version in meta.yaml is this one or later."""
    return c.Since(_numbers(version))


def var(name: str) -> str:
    """Refers to an environment variable, in scripts and test commands."""
    return str(Variable(checked_name(name, "a variable")))


def bash(code: str) -> str:
    """Marks bash code that goes inside double quotes, such as `$((CPU_COUNT - 1))`. It is not quoted for you."""
    return str(Bash(code))


PREFIX, BUILD_PREFIX, SRC_DIR, SP_DIR = map(var, ("PREFIX", "BUILD_PREFIX", "SRC_DIR", "SP_DIR"))
VERSION, BUILD_NUMBER, HASH, PY = (str(Known(name)) for name in ("version", "build_number", "hash", "python"))


def compiler(language: str) -> str:
    return str(Toolchain("compiler", checked_name(language, "a language")))


def stdlib(language: str = "c") -> str:
    return str(Toolchain("stdlib", checked_name(language, "a language")))


def pin(output: str, *, exact: bool = False, max_pin: str = "x", min_pin: str = "") -> str:
    """Returns a requirement on another output of this recipe."""
    return str(Pin(getattr(output, "name", output), True, exact, max_pin, min_pin))


def pin_compatible(package: str, *, exact: bool = False, max_pin: str = "x", min_pin: str = "") -> str:
    """Returns a requirement on the version of a package that was in the host environment."""
    return str(Pin(package, False, exact, max_pin, min_pin))
