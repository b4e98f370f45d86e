"""What to install on this system so that its GPU appears as a Vulkan device."""

from __future__ import annotations

import platform

_LINUX_PACKAGES = {
    "debian": ("apt install", "libvulkan1", "mesa-vulkan-drivers"),
    "fedora": ("dnf install", "vulkan-loader", "mesa-vulkan-drivers"),
    "suse": ("zypper install", "libvulkan1", "libvulkan_radeon libvulkan_intel"),
    "arch": ("pacman -S", "vulkan-icd-loader", "vulkan-radeon vulkan-intel"),
    "alpine": ("apk add", "vulkan-loader", "mesa-vulkan-ati mesa-vulkan-intel"),
}
"""By distribution: its command, the loader, and Mesa's drivers."""


def advice(has_loader: bool) -> list[str]:
    system = platform.system()
    if system == "Windows":
        return ["install the current driver from NVIDIA, AMD or Intel, which includes Vulkan"]
    if system == "Darwin":
        return [f"install MoltenVK: brew install {'' if has_loader else 'vulkan-loader '}molten-vk"]
    packages = next((_LINUX_PACKAGES[name] for name in _distributions() if name in _LINUX_PACKAGES), None)
    command, loader, mesa = packages or ("install", "the Vulkan loader", "Mesa's Vulkan drivers")
    return [
        *([] if has_loader else [f"for any GPU: {command} {loader}"]),
        f"for AMD, Intel or a Raspberry Pi: {command} {mesa}, and join the group that may use /dev/dri/renderD*",
        "for NVIDIA: install its own driver; a container also needs NVIDIA_DRIVER_CAPABILITIES=all",
    ]


def _distributions() -> list[str]:
    """This one, then those that it derives from."""
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return []
    return [release["ID"], *release.get("ID_LIKE", "").split()]
