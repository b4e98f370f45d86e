"""Vulkan itself: devices, memory, pipelines and commands. Nothing here knows about neural networks."""
