"""The plain data that the other parts of the Vulkan back end pass on: layouts, dispatches and the target device."""
