"""What the tests expect of each chip, written down apart from the compiler's own table."""

AMD_CHIPS = ("gfx942", "gfx906", "gfx908", "gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1201")
NVIDIA_CHIPS = ("sm_90", "sm_80", "sm_89")

# The types that only some chips multiply.
CHIPS_WITH = {
    "tf32": {"gfx942", *NVIDIA_CHIPS},
    "fp8": {"gfx942", "gfx950", "gfx1201", "sm_89", "sm_90"},
}
CHIPS_WITH["bf8"] = CHIPS_WITH["fp8"]


def is_nvidia(target: str) -> bool:
    """NVIDIA code runs only on a real GPU."""
    return target.startswith("sm_")


def has_type(target: str, type_name: str) -> bool:
    return type_name not in CHIPS_WITH or target.partition(":")[0] in CHIPS_WITH[type_name]
