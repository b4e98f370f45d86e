import pytest

from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.gemm.families import FAMILIES
from ncnnpy.gpu.kernels.gemm.tile_choice.ranking import candidates, choose_tile
from ncnnpy.vk.adapters import Limits
from ncnnpy.vk.profiles import PROFILES, DeviceProfile, Fitted, profile_of

LARGE = Problem(1, 3136, 64, 1, 64, constant=True)


@pytest.mark.parametrize(
    ("vendor", "device", "profile"),
    [
        (0x10DE, "NVIDIA H100 80GB HBM3", "nvidia"),
        (0x10DE, "NVIDIA GeForce RTX 3060 (NVK GA106)", "nvidia-mesa"),
        (0x5143, "Turnip Adreno (TM) 740", "adreno-7"),
        (0x5143, "Adreno (TM) 618", "unknown"),
        (0x10005, "Apple M1 (G13G A0)", "apple"),
        (0x10005, "llvmpipe (LLVM 21.1.0, 256 bits)", "software"),
        (0x1010, "PowerVR B-Series BXE-4-32", "unknown"),
    ],
)
def test_a_device_gets_the_profile_of_its_maker_and_generation(vendor, device, profile):
    assert profile_of(vendor, device).name == profile


@pytest.mark.parametrize("profile", [DeviceProfile(), *(row[-1] for row in PROFILES)], ids=lambda profile: profile.name)
def test_a_profile_names_real_families_and_leaves_each_product_a_tile(profile):
    assert {fitted.family for fitted in profile.families} <= set(FAMILIES)
    target = Target(Limits(registers=profile.registers, fitted=profile.families))
    assert candidates(LARGE, target)
    assert candidates(Problem(1, 1, 10, 1, 3), target)


def test_a_profile_adds_tiles_and_replaces_costs():
    own = FAMILIES["staged"].cost
    added = Tile("staged", 2, 1, 16, 8, 1, 2)
    assert added not in candidates(LARGE, Target(Limits()))
    assert added in candidates(LARGE, Target(Limits(fitted=(Fitted("staged", (added[1:],)),))))
    for launch, wins in ((-1e9, True), (1e9, False)):
        target = Target(Limits(fitted=(Fitted("staged", (), (launch, own.chain, own.load)),)))
        assert (choose_tile(LARGE, target).family == "staged") == wins
