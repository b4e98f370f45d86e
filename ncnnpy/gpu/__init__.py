"""The Vulkan back end: a graph becomes a schedule of dispatches, which is recorded once and replayed."""
